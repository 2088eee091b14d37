package nats

import (
	"cmp"
	"crypto/tls"
	"errors"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/jobherald/jobherald/config"
)

// access says where the server is and how to log in.
type access struct {
	url, token, password, credentials, nkey *config.SecretSource
	user                                    string
	tls                                     *config.TLSSource
}

func newAccess(block *config.Block, cfg *settings) access {
	a := access{
		url:         block.Secret("url", cfg.URL, cfg.URLFile, checkURLs),
		token:       block.Secret("token", cfg.Token, cfg.TokenFile, nil),
		password:    block.Secret("password", cfg.Password, cfg.PasswordFile, nil),
		credentials: block.Secret("credentials", config.Secret{}, cfg.CredentialsFile, checkSeed),
		nkey:        block.Secret("nkey", config.Secret{}, cfg.NKeyFile, checkSeed),
		user:        cfg.User,
		tls:         block.TLS(cfg.TLS),
	}
	if a.url == nil {
		block.Errorf("url", "is missing; set it to an address such as nats://nats:4222")
	}
	if a.password != nil && a.user == "" {
		block.Errorf("user", "is missing; a password needs one")
	}
	methods := 0
	for _, given := range []bool{a.token != nil, a.user != "", a.credentials != nil, a.nkey != nil} {
		if given {
			methods++
		}
	}
	if methods > 1 {
		block.Errorf("", "has several ways to log in; keep one of credentialsFile, nkeyFile, token, and user with password")
	}
	return a
}

// login is an access's values at one moment. A change in it calls for a new connection.
type login struct {
	url, token, user, password, credentials, nkey string
	tls                                           *tls.Config
}

func (a access) current() (login, error) {
	var problem error
	read := func(source *config.SecretSource) string {
		value, err := source.Value()
		problem = cmp.Or(problem, err)
		return value
	}
	l := login{url: read(a.url), token: read(a.token), user: a.user, password: read(a.password), credentials: read(a.credentials), nkey: read(a.nkey)}
	var err error
	l.tls, err = a.tls.Config()
	return l, cmp.Or(problem, err, checkURLs(l.url))
}

func (l login) options() ([]natsgo.Option, error) {
	var options []natsgo.Option
	if l.tls != nil {
		options = append(options, natsgo.Secure(l.tls.Clone()))
	}
	decorated := cmp.Or(l.credentials, l.nkey)
	if decorated == "" {
		return append(options, natsgo.Token(l.token), natsgo.UserInfo(l.user, l.password)), nil
	}
	key, err := parseSeed(decorated)
	if err != nil {
		return nil, err
	}
	if l.nkey != "" {
		public, err := key.PublicKey()
		return append(options, natsgo.Nkey(public, key.Sign)), err
	}
	jwt := func() (string, error) { return nkeys.ParseDecoratedJWT([]byte(decorated + "\n")) }
	return append(options, natsgo.UserJWT(jwt, key.Sign)), nil
}

func parseSeed(decorated string) (nkeys.KeyPair, error) {
	key, err := nkeys.ParseDecoratedUserNKey([]byte(decorated + "\n"))
	if err != nil {
		return nil, errors.New(`the file holds no user NKey seed, which starts with "SU"`)
	}
	return key, nil
}

func checkSeed(decorated string) error {
	_, err := parseSeed(decorated)
	return err
}
