package ledger

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Format is the version of the saved state that this release writes. It must open all earlier ones.
const Format = 2

// The keys of the head's and the chunks' data. A part that rides in the head goes by its digest.
const (
	keyFormat   = "format"
	keyManifest = "manifest"
	keyChecksum = "checksum"
	keyChunk    = "gzip"
)

// maxPartBytes stops a damaged part from unpacking without end.
const maxPartBytes = 1 << 30

var (
	// ErrDamaged means that the saved state cannot be read. It has been left as it is.
	ErrDamaged = errors.New("the saved state is damaged")
	// ErrNewer means that a later release wrote the saved state. It has been left as it is.
	ErrNewer = errors.New("the saved state comes from a newer jobherald")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// part is one piece of the state: the watcher's cursors, then the sheets of what it knows, then the backlog's pages.
type part struct {
	SHA256 string `json:"sha256"`
	Bytes  int    `json:"bytes"`
	Packed int    `json:"packed"`
	// Chunks names the records that hold the part, in order. With none, the head holds it.
	Chunks []string `json:"chunks,omitempty"`

	inline []byte
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// packer keeps its compressor, which is most of a megabyte.
type packer struct{ zipper *gzip.Writer }

func (p *packer) pack(raw []byte) (part, error) {
	var packed bytes.Buffer
	if p.zipper == nil {
		p.zipper = gzip.NewWriter(nil)
	}
	p.zipper.Reset(&packed)
	_, err := p.zipper.Write(raw)
	err = errors.Join(err, p.zipper.Close())
	return part{SHA256: digest(raw), Bytes: len(raw), Packed: packed.Len(), inline: packed.Bytes()}, err
}

func (p part) unpack(packed []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(unzipper, int64(min(p.Bytes, maxPartBytes))+1))
	if err == nil && digest(raw) != p.SHA256 {
		err = errors.New("its checksum is wrong")
	}
	return raw, err
}

func encodeHead(h head) (map[string][]byte, error) {
	manifest, err := json.Marshal(h)
	data := map[string][]byte{
		keyFormat:   []byte(strconv.Itoa(Format)),
		keyManifest: manifest,
		keyChecksum: []byte(digest(manifest)),
	}
	for _, p := range h.Parts {
		if len(p.Chunks) == 0 {
			data[p.SHA256] = p.inline
		}
	}
	return data, err
}

func decodeHead(record Record) (head, error) {
	format, err := strconv.Atoi(string(bytes.TrimSpace(record.Data[keyFormat])))
	switch {
	case err != nil || format < 1:
		return head{}, damaged("its head names no format")
	case format > Format:
		return head{}, fmt.Errorf("%w: it has format %d, and this release reads up to %d", ErrNewer, format, Format)
	case digest(record.Data[keyManifest]) != string(record.Data[keyChecksum]):
		return head{}, damaged("its head's checksum is wrong")
	}
	h := head{version: record.Version}
	if err := json.Unmarshal(record.Data[keyManifest], &h); err != nil {
		return head{}, damaged("its head: %w", err)
	}
	for i, p := range h.Parts {
		if len(p.Chunks) == 0 {
			h.Parts[i].inline = record.Data[p.SHA256]
		}
	}
	return h, nil
}
