package main

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// An intFlag is a decimal integer from min to max. The int flag of pflag would parse 050 as octal.
type intFlag struct {
	value    *int
	min, max int
}

func (f intFlag) Type() string   { return "int" }
func (f intFlag) String() string { return strconv.Itoa(*f.value) }

func (f intFlag) Set(text string) error {
	value, err := strconv.Atoi(expandExponent(text))
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return errors.New("expected a decimal integer")
	case value < f.min:
		return fmt.Errorf("must be at least %d", f.min)
	case err != nil || value > f.max:
		return fmt.Errorf("must be at most %d", f.max)
	}
	*f.value = value
	return nil
}

// expandExponent converts text in scientific notation, such as 1e18 or 2.5e3, to an integer
// or a fraction. It returns any other text unchanged.
func expandExponent(text string) string {
	const maxExponentLength = 4
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	hasDecimalMantissa := strings.Trim(mantissa, "+-.0123456789") == ""
	if exponent != "" && len(exponent) <= maxExponentLength && hasDecimalMantissa && !strings.Contains(text, "_") {
		if exact, ok := new(big.Rat).SetString(text); ok {
			return exact.RatString()
		}
	}
	return text
}

// A pathFlag is a path that must not be empty, as it would be from an unset shell variable.
type pathFlag string

func (f *pathFlag) Type() string   { return "PATH" }
func (f *pathFlag) String() string { return string(*f) }

func (f *pathFlag) Set(text string) error {
	*f = pathFlag(text)
	if text == "" {
		return errors.New("the path is empty")
	}
	return nil
}

// An enumFlag is a string that must be one of choices.
type enumFlag struct {
	value   *string
	choices []string
}

func addEnumFlag(command *cobra.Command, value *string, name, usage string, choices []string) {
	command.Flags().Var(enumFlag{value, choices}, name, fmt.Sprintf("%s: %s", usage, strings.Join(choices, ", ")))
	registerCompletions(command, name, choices)
}

func (f enumFlag) Type() string   { return "NAME" }
func (f enumFlag) String() string { return *f.value }

func (f enumFlag) Set(text string) error {
	if !slices.Contains(f.choices, text) {
		return fmt.Errorf("expected one of %s", strings.Join(f.choices, ", "))
	}
	*f.value = text
	return nil
}

func registerCompletions(command *cobra.Command, flagName string, choices []string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flagName, complete))
}

// A byteSizeFlag is a positive number of bytes with an optional unit.
type byteSizeFlag uint64

func (f *byteSizeFlag) Type() string   { return "size" }
func (f *byteSizeFlag) String() string { return strconv.FormatUint(uint64(*f), 10) }

func (f *byteSizeFlag) Set(text string) error {
	if strings.Contains(text, ",") {
		return errors.New("a comma is ambiguous; write 1.5GiB or 1500MiB")
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 {
		return errors.New("expected a positive size such as 500MiB or 8GiB")
	}
	*f = byteSizeFlag(size)
	return nil
}
