package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
)

// minKeyBytes is the least that Standard Webhooks recommends.
const minKeyBytes = 24

const makeKey = `make one with: echo "whsec_$(openssl rand -base64 32)"`

// signer signs with each of its keys, so that a receiver can change its own at any time.
type signer struct {
	sources        []*config.SecretSource
	warnOfShortKey func()
}

func newSigner(block *config.Block, cfg *settings, log *slog.Logger) signer {
	s := signer{warnOfShortKey: sync.OnceFunc(func() {
		log.Warn("a signing key is short enough to be guessed; "+makeKey, "wantBytes", minKeyBytes)
	})}
	check := func(value string) error {
		_, err := s.parseKeys(value)
		return err
	}
	for _, secret := range cfg.Secret {
		s.sources = append(s.sources, block.Secret("secret", secret, "", check))
	}
	for _, file := range cfg.SecretFile {
		s.sources = append(s.sources, block.Secret("secret", config.Secret{}, file, check))
	}
	return s
}

// parseKeys takes several keys in one value, so that a file can rotate them without a restart.
// A short key is used all the same: its receiver expects it.
func (s signer) parseKeys(value string) ([]*standardwebhooks.Webhook, error) {
	var keys []*standardwebhooks.Webhook
	for text := range strings.FieldsSeq(value) {
		key, err := standardwebhooks.NewWebhook(text)
		if err != nil || !strings.HasPrefix(text, "whsec_") {
			return nil, errors.New(`must be "whsec_" and then base64; ` + makeKey)
		}
		encoded := strings.TrimRight(strings.TrimPrefix(text, "whsec_"), "=")
		if base64.RawStdEncoding.DecodedLen(len(encoded)) < minKeyBytes {
			s.warnOfShortKey()
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (s signer) sign(header http.Header, delivery sinks.Delivery, now time.Time) error {
	var signatures []string
	for _, source := range s.sources {
		value, err := source.Value()
		if err != nil {
			return err
		}
		keys, err := s.parseKeys(value)
		if err != nil {
			return fmt.Errorf("secretFile: %w", err)
		}
		for _, key := range keys {
			signature, err := key.Sign(delivery.Event.ID, now, delivery.Body)
			if err != nil {
				return err
			}
			signatures = append(signatures, signature)
		}
	}
	header.Set(standardwebhooks.HeaderWebhookID, delivery.Event.ID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if len(signatures) > 0 {
		header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return nil
}
