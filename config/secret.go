package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/jobherald/jobherald/config/yamlfile"
)

const mask = "<secret>"

var errEmpty = errors.New("it is empty; give it a value or remove the key")

// Secret is a setting that masks itself when it is printed, logged or encoded.
// Only a [SecretSource] gives its value.
type Secret struct {
	// A pointer, because fmt prints unexported fields without calling their methods.
	value *string
}

// absentValue is what a Secret points to if Options.NoSecrets has passed over it.
var absentValue = mask

// UnmarshalText takes the value without the white space around it.
func (s *Secret) UnmarshalText(text []byte) error {
	value := strings.TrimSpace(string(text))
	s.value = &value
	return nil
}

// MarshalText gives the masked form.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String gives the masked form. Of a URL it keeps the scheme and host, which say where events go.
func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	u, err := url.Parse(*s.value)
	isURL := err == nil && u.Scheme != "" && u.Host != ""
	// With an "@", a stray slash in a password would make part of it pass for the host.
	if !isURL || strings.Contains(*s.value, "@") {
		return mask
	}
	if origin := u.Scheme + "://" + u.Host; origin != *s.value {
		return origin + "/" + mask
	}
	return *s.value
}

// IsZero reports whether the setting is absent or empty.
func (s Secret) IsZero() bool { return s.value == nil || *s.value == "" }

func (s Secret) equal(other Secret) bool {
	if s.IsZero() || other.IsZero() {
		return s.IsZero() == other.IsZero()
	}
	return *s.value == *other.value
}

// SecretSource gives a secret's present value, from the config or from a file of its own.
type SecretSource struct {
	block  *Block
	key    string
	inline Secret
	file   string
}

// Secret joins the setting key with its twin, key+"File", and returns nil if neither is set.
// If check is not nil it vets the value now; its error must not quote the value.
func (b *Block) Secret(key string, inline Secret, file string, check func(value string) error) *SecretSource {
	source, err := b.vetSecret(key, inline, file, check)
	if err != nil {
		b.Errorf(source.key, "%v", err)
	}
	return source
}

// vetSecret reports what is wrong with the keys, and returns what is wrong with the secret's present value.
func (b *Block) vetSecret(key string, inline Secret, file string, check func(value string) error) (*SecretSource, error) {
	if inline.value == nil && file == "" {
		if b.section.refused[key] || b.section.refused[key+"File"] {
			// It is set, and the load fails for its value. With nil, the sink would also report it as missing.
			return &SecretSource{block: b, key: key, inline: Secret{value: new("")}}, nil
		}
		return nil, nil
	}
	source := &SecretSource{block: b, key: key, inline: inline, file: file}
	if file != "" {
		source.key += "File"
		if !inline.IsZero() {
			b.Errorf(source.key, "%s is set too; keep one of the two", key)
		}
		b.requireMount(source.key, file)
	}
	value, err := source.read()
	if inline.value == &absentValue || b.section.passesOverMissingFile(err) {
		b.section.passOver(source.key)
		return source, nil
	}
	if err == nil && check != nil {
		err = check(value)
	}
	return source, err
}

// Value reads a file anew each time, so that a corrected or rotated secret needs no restart.
// A nil source gives "".
func (s *SecretSource) Value() (string, error) {
	if s == nil {
		return "", nil
	}
	value, err := s.read()
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.key, err)
	}
	return value, nil
}

func (s *SecretSource) read() (string, error) {
	var value string
	if s.file == "" {
		value = *s.inline.value
	} else {
		text, err := readSecretFile(s.file)
		if err != nil {
			return "", err
		}
		value = strings.TrimSpace(string(text))
	}
	if value == "" {
		return "", errEmpty
	}
	s.block.remember(value)
	return value, nil
}

func (s *section) passesOverMissingFile(err error) bool {
	return s.doc.options.NoSecrets && errors.Is(err, fs.ErrNotExist)
}

func readSecretFile(path string) ([]byte, error) {
	text, err := yamlfile.ReadFile(path, maxFileMiB)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !looksLikePath(path) {
		return nil, fmt.Errorf("cannot read the file: %w; this key takes a path", pathErr.Err)
	}
	return text, err
}

// looksLikePath is false for what has no slash, or a colon or line break. That may be the secret itself, under the wrong key.
func looksLikePath(text string) bool {
	return strings.Contains(text, "/") && !strings.ContainsAny(text, ":\n") && !strings.HasPrefix(text, "whsec_")
}
