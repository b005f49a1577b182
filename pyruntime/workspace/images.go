package workspace

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif" // The decoder registers itself.
	"image/jpeg"
	"image/png"
	"io"
	"os"
)

const (
	// maxShownSide is in pixels. A model's API refuses a larger image once a conversation has many.
	maxShownSide = 2000
	// These bound the memory that checking and scaling an image takes.
	maxPixels    = 8000 * 8000
	maxImageFile = 64 << 20

	headSize = 12 // bytes that tell an image's type

	// The remarks in a list of files.
	shown    = " (shown)"
	tooLarge = " (too large to show)"
	invalid  = " (not a valid image)"
)

// An Image is a file that the model can be shown.
type Image struct {
	Data     string // in base64
	MIMEType string
}

func isImage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, headSize)
	_, err = io.ReadFull(file, head)
	return err == nil && imageType(head) != ""
}

// ReadImage returns a file's content and type, or nil unless it begins as an image does and has at most limit bytes.
func ReadImage(path string, limit int) (data []byte, mimeType string) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > int64(limit) {
		return nil, ""
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < headSize || imageType(data[:headSize]) == "" {
		return nil, ""
	}
	return data, imageType(data[:headSize])
}

// forModel returns an image in at most room bytes if it can be shown, and a remark for the list of files.
// It goes by content: a model's API refuses a whole request for one image that it cannot read.
func forModel(path string, room int) (_ Image, remark string) {
	data, mimeType := ReadImage(path, maxImageFile)
	fits := func() bool { return base64.StdEncoding.EncodedLen(len(data)) <= room }
	config, _, _ := image.DecodeConfig(bytes.NewReader(data)) // Decode meets the same error.
	needsScaling := max(config.Width, config.Height) > maxShownSide
	remark = shown
	switch {
	case data == nil || int64(config.Width)*int64(config.Height) > maxPixels || !needsScaling && !fits():
		return Image{}, tooLarge
	case mimeType == "image/webp": // The standard library has no decoder, so only the container is checked.
		if side := webpSide(data); side == 0 {
			return Image{}, invalid
		} else if side > maxShownSide {
			return Image{}, tooLarge
		}
	default:
		decoded, _, err := image.Decode(bytes.NewReader(data))
		if err != nil {
			return Image{}, invalid
		}
		if needsScaling {
			small := scaled(decoded)
			if mimeType != "image/jpeg" {
				data, mimeType = asPNG(small), "image/png"
			}
			if mimeType == "image/jpeg" || !fits() {
				data, mimeType = asJPEG(small), "image/jpeg"
			}
			remark = fmt.Sprintf(" (shown smaller; the file has %d x %d pixels)", config.Width, config.Height)
		}
	}
	if !fits() {
		return Image{}, tooLarge
	}
	return Image{Data: base64.StdEncoding.EncodeToString(data), MIMEType: mimeType}, remark
}

func asPNG(picture image.Image) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, picture) // It fails only for an empty image.
	return data.Bytes()
}

// asJPEG lays a picture on white, since JPEG would make what is transparent black.
func asJPEG(picture image.Image) []byte {
	opaque := image.NewRGBA(picture.Bounds())
	draw.Draw(opaque, opaque.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, opaque.Rect, picture, image.Point{}, draw.Over)
	var data bytes.Buffer
	_ = jpeg.Encode(&data, opaque, &jpeg.Options{Quality: 90}) // It fails only past 65,535 pixels a side.
	return data.Bytes()
}

// webpSide returns the longer side that a WebP file declares, or 0 if its container is broken.
func webpSide(data []byte) uint32 {
	if len(data) < 30 || int64(binary.LittleEndian.Uint32(data[4:]))+8 != int64(len(data)) {
		return 0
	}
	const bits14, bits24 = 1<<14 - 1, 1<<24 - 1
	at := func(offset int) uint32 { return binary.LittleEndian.Uint32(data[offset:]) }
	switch string(data[12:16]) {
	case "VP8 ":
		return max(at(26)&bits14, at(26)>>16&bits14)
	case "VP8L":
		return max(at(21)&bits14, at(21)>>14&bits14) + 1
	case "VP8X":
		return max(at(24)&bits24, at(26)>>8) + 1
	}
	return 0
}

func imageType(head []byte) string {
	switch magic := string(head); {
	case magic[:8] == "\x89PNG\r\n\x1a\n":
		return "image/png"
	case magic[:3] == "\xff\xd8\xff":
		return "image/jpeg"
	case magic[:6] == "GIF87a" || magic[:6] == "GIF89a":
		return "image/gif"
	case magic[:4] == "RIFF" && magic[8:] == "WEBP":
		return "image/webp"
	}
	return ""
}
