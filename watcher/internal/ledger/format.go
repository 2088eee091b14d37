package ledger

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Format is the version of the saved state that this release writes. It must open all earlier ones.
const Format = 4

// The keys of the head's and the chunks' data. A part that is stored in the head goes by its digest.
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

// part is one piece of the state: the watcher's cursors, then the shards of its maps, then the backlog's pages.
type part struct {
	SHA256 string `json:"sha256"`
	Bytes  int    `json:"bytes"`
	Packed int    `json:"packed"`
	// Chunks names the records that hold the part, in order. With none, the head holds it.
	Chunks []string `json:"chunks,omitempty"`

	inline []byte
}

// firstPart is what each commit writes.
type firstPart struct {
	state.Watch
	// Outdated marks, by the number of a shard, its records that no longer count.
	Outdated map[int]bitset `json:"outdated,omitempty"`
}

// encodable is what a part is made from. Its encoding never changes, and it is told from others with ==.
type encodable interface{ encode(io.Writer) error }

// backlogPage is a page of the sinks' backlog.
type backlogPage struct{ encoding.BinaryMarshaler }

func (p backlogPage) encode(w io.Writer) error {
	raw, err := p.MarshalBinary()
	if err == nil {
		_, err = w.Write(raw)
	}
	return err
}

func (p *firstPart) encode(w io.Writer) error { return json.NewEncoder(w).Encode(p) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// packer keeps its compressor, which is most of a megabyte.
type packer struct {
	zipper *gzip.Writer
	level  int
}

func (p *packer) pack(source encodable, level int) (part, error) {
	if p.zipper == nil || p.level != level {
		zipper, err := gzip.NewWriterLevel(nil, level)
		if err != nil {
			return part{}, err
		}
		*p = packer{zipper, level}
	}
	var packed bytes.Buffer
	p.zipper.Reset(&packed)
	sum := checksum{Hash: sha256.New()}
	err := errors.Join(source.encode(io.MultiWriter(p.zipper, &sum)), p.zipper.Close())
	return part{SHA256: sum.String(), Bytes: sum.bytes, Packed: packed.Len(), inline: bytes.Clone(packed.Bytes())}, err
}

// checksum also counts the bytes.
type checksum struct {
	hash.Hash
	bytes int
}

func (c *checksum) Write(data []byte) (int, error) {
	c.bytes += len(data)
	return c.Hash.Write(data)
}

func (c *checksum) String() string { return hex.EncodeToString(c.Sum(nil)) }

// packedPart is a part as it was loaded. A backlog stays so until its turn, because it is many times larger unpacked.
type packedPart struct {
	part
	packed []byte
}

// unpack gives read the part's JSON, and then checks all of it.
func (p *packedPart) unpack(read func(io.Reader) error) error {
	unzipper, err := gzip.NewReader(bytes.NewReader(p.packed))
	if err != nil {
		return err
	}
	sum := checksum{Hash: sha256.New()}
	raw := io.TeeReader(io.LimitReader(unzipper, int64(min(p.Bytes, maxPartBytes)+1)), &sum)
	readErr := read(raw)
	if _, err := io.Copy(io.Discard, raw); err != nil {
		return err
	} else if sum.String() != p.SHA256 {
		return errors.New("its checksum is wrong")
	}
	return readErr
}

func (p *packedPart) MarshalBinary() (raw []byte, err error) {
	err = p.unpack(func(r io.Reader) (err error) {
		raw, err = io.ReadAll(r)
		return err
	})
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
