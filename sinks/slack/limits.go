package slack

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// Slack takes about one post a second in a channel, and from one token several hundred posts and 50 updates a minute.
// It allows only short bursts, and a new leader starts with one of its own, so these spans are short.
var (
	postsPerChannel = pace.Limit{Requests: 2, Per: 2 * time.Second}
	postsPerToken   = pace.Limit{Requests: 8, Per: 2 * time.Second}
	updatesPerToken = pace.Limit{Requests: 3, Per: 4 * time.Second}
)

// newPacer is for what shows in a channel. Its limit is postsPerChannel over a minute, of which a storm's digests may plan on half.
func newPacer(links message.Links) pace.Pacer {
	return pace.Pacer{
		Limit:   pace.Limit{Requests: 60, Per: time.Minute},
		Readers: pace.Readers{Burst: 5, Interval: 5 * time.Second},
		Links:   links,
		Fits:    digestFits,
	}
}

// quotasOf lists what a request counts against. Annotations can name any number of channels, and each may fall back
// to the sink's own. So such posts get half of a limit, and the namespaces take turns at the token's half.
func (s *sink) quotasOf(secret string, p post) []pace.Quota {
	channel, token := postsPerChannel.For(secret, p.channel), postsPerToken.For(secret)
	switch {
	case p.replaces:
		return []pace.Quota{updatesPerToken.For(secret)}
	case p.isFallback:
		return []pace.Quota{channel.Half("fallbacks"), channel, token}
	case !s.isConfigured(p.channel):
		return []pace.Quota{channel, token.Half("namespace " + p.namespace), token.Half("annotations"), token}
	}
	return []pace.Quota{channel, token}
}
