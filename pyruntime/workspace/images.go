package workspace

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"image"
	_ "image/gif" // The decoders register themselves.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os"
)

// maxImageSide is in pixels. It also bounds the memory that checking an image takes.
const maxImageSide = 8000

// An Image is a file that the model can be shown.
type Image struct {
	Data     string // in base64
	MIMEType string
}

// readImage returns a file as an image if it can be shown, and a remark for the list of files.
// It goes by content: a model's API refuses a whole request for one image that it cannot read.
func readImage(path string, room int) (shown Image, remark string) {
	const tooLarge, invalid = " (too large to show)", " (not a valid image)"
	file, err := os.Open(path)
	if err != nil {
		return Image{}, ""
	}
	defer file.Close()
	head := make([]byte, 12)
	_, err = io.ReadFull(file, head)
	mimeType := imageType(head)
	if err != nil || mimeType == "" {
		return Image{}, ""
	}
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(head), file), int64(room)+1))
	if err != nil || base64.StdEncoding.EncodedLen(len(data)) > room {
		return Image{}, tooLarge
	}
	if mimeType == "image/webp" {
		// The standard library has no decoder, so only the container is checked.
		if int64(binary.LittleEndian.Uint32(data[4:]))+8 != int64(len(data)) || !bytes.HasPrefix(data[12:], []byte("VP8")) {
			return Image{}, invalid
		}
	} else {
		config, _, _ := image.DecodeConfig(bytes.NewReader(data)) // Decode meets the same error.
		if max(config.Width, config.Height) > maxImageSide {
			return Image{}, tooLarge
		}
		_, _, err = image.Decode(bytes.NewReader(data))
		if err != nil {
			return Image{}, invalid
		}
	}
	return Image{Data: base64.StdEncoding.EncodeToString(data), MIMEType: mimeType}, " (shown)"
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
