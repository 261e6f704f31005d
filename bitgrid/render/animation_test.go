package render

import (
	"bytes"
	"image"
	"image/color"
	"image/color/palette"
	"image/gif"
	"math/rand/v2"
	"testing"
)

func TestEncodeAnimationEqualsEncodeAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for frameCount := 1; frameCount <= 6; frameCount++ {
		colors := palette.Plan9[:2+random.IntN(255)]
		animation := gif.GIF{Config: image.Config{ColorModel: color.Palette(colors), Width: 9, Height: 5}}
		var frames []*image.Paletted
		for range frameCount {
			frame := image.NewPaletted(image.Rect(0, 0, 9, 5), colors)
			for i := range frame.Pix {
				frame.Pix[i] = uint8(random.IntN(len(colors)))
			}
			frames = append(frames, frame)
			animation.Delay = append(animation.Delay, random.IntN(100))
		}
		var got, expected bytes.Buffer
		drawFrame := func(index int) *image.Paletted { return frames[index] }
		err := encodeAnimation(&got, animation, func() frameDrawer { return drawFrame })
		animation.Image = frames
		if err := gif.EncodeAll(&expected, &animation); err != nil {
			t.Fatal(err)
		}
		if err != nil || !bytes.Equal(got.Bytes(), expected.Bytes()) {
			t.Errorf("%d frames: error %v, or %d bytes that differ from the %d of gif.EncodeAll",
				frameCount, err, got.Len(), expected.Len())
		}
	}
}
