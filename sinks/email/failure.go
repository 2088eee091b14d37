package email

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/tlsfault"
)

const (
	loginRequired = 530
	maxReplyText  = 200
)

// enhancedCode is that of RFC 3463. It tells a wrong password from a login that is turned off, for example.
var enhancedCode = regexp.MustCompile(`^[45]\.\d{1,3}\.\d{1,3}\b`)

// Some services look at the sender or the account only once they have the content. They would refuse any mail with these.
var (
	senderCodes = []string{
		"5.1.7", "5.1.8", // a bad sender, or one that is blocked
		"5.2.252", "5.7.60", // Microsoft 365: the account may not send as this address
		"5.4.5", // Gmail: the account's daily limit
	}
	// Amazon SES gives no enhanced code, and Microsoft 365 often a general one.
	senderWords = regexp.MustCompile(`(?i)(address|domain) is not verified|is not authorized to perform|sending (paused|suspended)|account is paused|` +
		`configuration set .*does not exist|SendAsDenied|Submission\.Exception:\w*QuotaExceeded`)
)

func isAboutSender(reply *textproto.Error) bool {
	return slices.Contains(senderCodes, enhancedCode.FindString(reply.Msg)) || senderWords.MatchString(reply.Msg)
}

func isTemporary(reply *textproto.Error) bool { return reply.Code/100 == 4 }

func classOf(reply *textproto.Error, permanent sinks.Class) sinks.Class {
	switch {
	case isTemporary(reply):
		return sinks.TryLater
	case reply.Code == loginRequired:
		return sinks.FixSetup
	}
	return permanent
}

func replyText(reply *textproto.Error) string {
	return fmt.Sprint(reply.Code, " ", message.Line(reply.Msg, maxReplyText))
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// connectFailure classifies an error from before the first mail command.
func connectFailure(err error) error {
	reply, isReply := errors.AsType[*textproto.Error](err)
	_, isNetwork := errors.AsType[net.Error](err)
	isFinalReply := isReply && !isTemporary(reply)
	switch {
	case err == nil:
		return nil
	case isReply && strings.HasPrefix(err.Error(), "SMTP AUTH"): // the rest of the reply could echo the password, in base64
		codes := strings.TrimSpace(fmt.Sprint(reply.Code, " ", enhancedCode.FindString(reply.Msg)))
		return &sinks.Error{Class: classOf(reply, sinks.FixSetup), Err: fmt.Errorf("the server refused the login with %s; check user and password", codes)}
	case isFinalReply && strings.Contains(err.Error(), "EHLO/HELO"):
		return &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("the server refused the greeting: %s; check hello", replyText(reply))}
	case isReply:
		return commandFailure("the connection", reply, sinks.FixSetup)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server closed the connection without an answer")
	case strings.Contains(err.Error(), "does not support STARTTLS"):
		return &sinks.Error{Class: sinks.FixSetup, Err: errors.New("the server offers no STARTTLS; use a port that does, or set tlsMode: none to send in the clear")}
	}
	classified := tlsfault.Classify(err)
	if _, isTLS := errors.AsType[*sinks.Error](classified); isTLS || isNetwork {
		return classified
	}
	return &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("%w; check the port, tlsMode and user", err)}
}

// commandFailure gives a 5xx reply the class permanent. An error that is no reply is the network's.
func commandFailure(what string, err error, permanent sinks.Class) error {
	reply, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		return err
	}
	return &sinks.Error{Class: classOf(reply, permanent), Err: fmt.Errorf("the server refused %s: %s", what, replyText(reply))}
}

// contentFailure classifies the answer to a mail's content.
func contentFailure(err error) error {
	if reply, isReply := errors.AsType[*textproto.Error](err); isReply && isAboutSender(reply) {
		return commandFailure("the mail", err, sinks.FixSetup)
	}
	return commandFailure("the mail", err, sinks.Rejected)
}

// recipientsRefused is the server's refusal of some recipients, or of all.
type recipientsRefused struct {
	replies []string
	// isTemporary means that a retry may reach one of them.
	isTemporary bool
}

func (r *recipientsRefused) Error() string {
	return "the server refused " + strings.Join(r.replies, " and ")
}

// add reports whether err is a reply, after which the connection is still good.
func (r *recipientsRefused) add(to string, err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	if ok {
		r.replies = append(r.replies, fmt.Sprintf("%s (%s)", to, replyText(reply)))
		r.isTemporary = r.isTemporary || isTemporary(reply)
	}
	return ok
}

func (r *recipientsRefused) failure() error {
	switch {
	case len(r.replies) == 0:
		return nil
	case r.isTemporary:
		return &sinks.Error{Class: sinks.TryLater, Err: r}
	}
	return &sinks.Error{Class: sinks.FixSetup, Err: r}
}
