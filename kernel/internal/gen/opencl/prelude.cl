// The kernels of the GPU engine, in OpenCL C 1.2. Work-items share no local memory and need no barriers.
//
// The host defines these macros:
//
//   IS_3D       1 or 0
//   TILE_SLABS  the number of consecutive w that a work-item computes: even in 4D, and 1 in 3D
//   GROUP_SIZE  the number of work-items in a work-group
//   HAS_PTX     1 if the compiler accepts NVIDIA's inline PTX, or else 0

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// On NVIDIA's compilers, a required work-group size would override the host's limit on registers.
#if HAS_PTX
#define KERNEL kernel void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// Sums are bit-sliced. A SmallSum is 0..3. A Sum is exact for 0..4, and 5..7 mean more than 4.
typedef struct { uint ones, twos; } SmallSum;
typedef struct { uint ones, twos, fours; } Sum;
typedef struct { Sum first, second; } TwoSums;

// A RulePair is the sum of two Sum values, in the encoding that apply_rule takes.
typedef struct { uint planes[3]; } RulePair;

// OPAQUE hides from the compiler how variable was computed, so that it keeps
// the value in a register instead of repeating the computation in a loop. constraint is that of PTX.
// On AMD's data center cards this keeps step_band within 128 registers.
#if HAS_PTX
#define OPAQUE(constraint, variable) __asm__("" : "+" constraint(variable))
#elif defined(__AMDGCN__)
#define OPAQUE(constraint, variable) __asm__("" : "+v"(variable))
#else
#define OPAQUE(constraint, variable)
#endif

// DEFINE_GATE defines a three-input gate. Bit 4a+2b+c of table is the value of expression.
#if HAS_PTX
#define DEFINE_GATE(table, expression) INLINE uint gate_##table(uint a, uint b, uint c) { \
	uint result; \
	__asm__("lop3.b32 %0, %1, %2, %3, " #table ";" : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
	return result; \
}
#else
#define DEFINE_GATE(table, expression) INLINE uint gate_##table(uint a, uint b, uint c) { return expression; }
#endif
