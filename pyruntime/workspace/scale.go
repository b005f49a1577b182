package workspace

import (
	"image"
	"image/draw"
)

// scaled returns a smaller image whose longer side is maxShownSide. Each of its pixels
// is the mean of those that it covers, so that a plot's thin lines do not vanish.
func scaled(source image.Image) *image.RGBA {
	from := source.Bounds()
	longer := max(from.Dx(), from.Dy())
	width, height := max(1, from.Dx()*maxShownSide/longer), max(1, from.Dy()*maxShownSide/longer)
	small, row := image.NewRGBA(image.Rect(0, 0, width, height)), image.NewRGBA(image.Rect(0, 0, from.Dx(), 1))
	sums := make([]int, 4*width)
	for y := range height {
		clear(sums)
		top, bottom := y*from.Dy()/height, (y+1)*from.Dy()/height
		for line := top; line < bottom; line++ {
			draw.Draw(row, row.Rect, source, from.Min.Add(image.Pt(0, line)), draw.Src)
			for x := range width {
				for i, value := range row.Pix[4*(x*from.Dx()/width) : 4*((x+1)*from.Dx()/width)] {
					sums[4*x+i&3] += int(value)
				}
			}
		}
		for i, sum := range sums {
			columns := (i/4+1)*from.Dx()/width - i/4*from.Dx()/width
			small.Pix[y*small.Stride+i] = uint8(sum / (columns * (bottom - top)))
		}
	}
	return small
}
