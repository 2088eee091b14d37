// Package tlsfault tells the TLS errors that need a person from those that pass.
package tlsfault

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/jobherald/jobherald/sinks"
)

// Classify marks a certificate that either side refused as FixSetup, and leaves other errors as they are.
func Classify(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("%w; check tls.caFile", err)}
	}
	// crypto/tls reports the peer's alerts with this Op and an unexported type.
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "remote error" {
		return &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("%w; check tls.certFile and tls.keyFile", err)}
	}
	return err
}
