package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
)

// signer signs with each of its keys, so that a receiver can change its own at any time.
type signer []*config.SecretSource

func newSigner(block *config.Block, cfg *settings) signer {
	check := func(value string) error {
		_, err := parseKeys(value)
		return err
	}
	var s signer
	for _, secret := range cfg.Secret {
		s = append(s, block.Secret("secret", secret, "", check))
	}
	for _, file := range cfg.SecretFile {
		s = append(s, block.Secret("secret", config.Secret{}, file, check))
	}
	return s
}

// parseKeys takes several keys in one value, so that a file can rotate them without a restart.
func parseKeys(value string) ([]*standardwebhooks.Webhook, error) {
	var keys []*standardwebhooks.Webhook
	for text := range strings.FieldsSeq(value) {
		key, err := standardwebhooks.NewWebhook(text)
		if err != nil || !strings.HasPrefix(text, "whsec_") {
			return nil, errors.New(`must be "whsec_" and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (s signer) sign(header http.Header, delivery sinks.Delivery, now time.Time) error {
	var signatures []string
	for _, source := range s {
		value, err := source.Value()
		if err != nil {
			return err
		}
		keys, err := parseKeys(value)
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
