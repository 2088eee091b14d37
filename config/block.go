package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// Block holds one sink's own settings, as the file has them.
type Block struct {
	kind    string
	section *section
	decoded any

	mu      sync.Mutex
	secrets []string // longest first, so that one that holds another is masked whole
}

// Decode fills the struct that target points to, by its yaml tags, and keeps what is set
// already as defaults. It expands ${VAR} and reports unknown keys and bad values.
func (b *Block) Decode(target any) {
	b.section.decode(target)
	b.decoded = target
}

// Kind returns the key that the block stands under, such as "slack".
func (b *Block) Kind() string { return b.kind }

// Decoded returns the target that Decode filled in, or nil.
func (b *Block) Decoded() any { return b.decoded }

// Errorf reports a problem with key, such as "url" or "tls.caFile", and makes Load fail.
// Say what to do about it, and leave secrets out. A key's second problem is dropped.
func (b *Block) Errorf(key, format string, args ...any) {
	b.section.errorf(key, format, args...)
}

// Warnf has `jobherald check` tell of a setting under key that is valid, but hardly meant.
func (b *Block) Warnf(key, format string, args ...any) {
	b.section.doc.warn(b.section.line(key), "%s: %s", b.section.name(key), fmt.Sprintf(format, args...))
}

// Equal reports whether two files give the same settings, comments and layout aside.
func (b *Block) Equal(other *Block) bool {
	isSameKind := b.kind == other.kind && b.IsDefault() == other.IsDefault()
	isSameShape := b.section.misshapen == other.section.misshapen
	sameEntry := func(x, y entry) bool { return sameNode(x.key, y.key) && sameNode(x.value, y.value) }
	return isSameKind && isSameShape && slices.EqualFunc(b.section.entries, other.section.entries, sameEntry)
}

func sameNode(a, b *yaml.Node) bool {
	a, b = resolve(a), resolve(b)
	isSameType := a.Kind == b.Kind && a.ShortTag() == b.ShortTag()
	return isSameType && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// MarshalYAML shows what Decode filled in.
func (b *Block) MarshalYAML() (any, error) {
	if b.decoded == nil {
		return struct{}{}, nil
	}
	return b.decoded, nil
}

// Redact masks every value that one of the block's SecretSources has given out.
// It is the last guard, for text that a library or a server wrote.
func (b *Block) Redact(text string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, secret := range b.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

func (b *Block) remember(secret string) {
	const shortest = 6 // masking a shorter one would garble ordinary words
	b.mu.Lock()
	defer b.mu.Unlock()
	// The last word too, which in "Bearer abc" is what a server would echo.
	for _, text := range []string{secret, secret[strings.LastIndexByte(secret, ' ')+1:]} {
		if len(text) >= shortest && !slices.Contains(b.secrets, text) {
			b.secrets = append(b.secrets, text)
			slices.SortFunc(b.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		}
	}
}
