package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
)

// rereadAfter is how long the content of a tokenFile is trusted.
const rereadAfter = time.Second

type digest [sha256.Size]byte

// tokens are those that the config names.
type tokens struct {
	settings []config.Token
	log      *slog.Logger

	mu     sync.Mutex
	readAt time.Time
	// digests has a nil for each token that cannot be read, which then opens nothing.
	digests []*digest
}

// find compares digests, and with every token, so that its time shows neither a token's length nor how much of it was right.
func (t *tokens) find(token string) (found *config.Token) {
	given := sha256.Sum256([]byte(token))
	for i, known := range t.current() {
		matches := known != nil && subtle.ConstantTimeCompare(given[:], known[:]) == 1
		if matches && found == nil {
			found = &t.settings[i]
		}
	}
	return found
}

// UnusableTokens counts the config's tokens that let nobody in, and logs each that has come to be so.
func (g *Gate) UnusableTokens() (count int) {
	for _, known := range g.rules.Load().tokens.current() {
		if known == nil {
			count++
		}
	}
	return count
}

func (t *tokens) current() []*digest {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) < rereadAfter {
		return t.digests
	}
	digests := make([]*digest, len(t.settings))
	for i, setting := range t.settings {
		value, err := setting.Value()
		isNews := t.digests == nil || t.digests[i] != nil
		if err == nil {
			digests[i] = new(digest(sha256.Sum256([]byte(value))))
		} else if isNews {
			t.log.Warn("a token of the API is empty or cannot be read, and lets nobody in", "name", setting.Name, "err", err)
		}
	}
	t.digests, t.readAt = digests, time.Now()
	return digests
}
