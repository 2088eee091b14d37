package slack

import (
	"encoding/json"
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

// repliesQuota is what people can read of replies about repeats. It goes by where the thread is, which after a fallback is the sink's own channel.
func (b *batchCall) repliesQuota(t task) pace.Quota {
	return pace.Limit{Requests: 5, Per: 25 * time.Second}.For(b.secret, t.note.Thread.Channel)
}

// worksFor is how long a channel that took a post is expected to take the next.
const worksFor = 24 * time.Hour

// mayBeRefused is true of a channel that only an annotation names, until it has taken a post.
func (b *batchCall) mayBeRefused(channel string) bool {
	return !b.isConfigured(channel) && b.memory.Get("works/"+channel) == nil
}

func (b *batchCall) noteWhetherWorks(channel string, err error) {
	switch wasUnknown := b.mayBeRefused(channel); {
	case wasUnknown && err == nil:
		b.memory.Set("works/"+channel, json.RawMessage("true"), worksFor)
	case !wasUnknown && isAboutChannel(codeOf(err)):
		b.memory.Set("works/"+channel, nil, 0)
	}
}

// quotasOf lists what a request counts against. Annotations can name any number of channels that Slack refuses, and each may fall back
// to the sink's own. So such posts get half of a limit, and the namespaces take turns at the token's half.
func quotasOf(secret string, p post) []pace.Quota {
	channel, token := postsPerChannel.For(secret, p.channel), postsPerToken.For(secret)
	switch {
	case p.replaces:
		return []pace.Quota{updatesPerToken.For(secret)}
	case p.isFallback:
		return []pace.Quota{channel.Half("fallbacks"), channel, token}
	case p.mayBeRefused:
		return []pace.Quota{channel, token.Half("namespace " + p.namespace), token.Half("annotations"), token}
	}
	return []pace.Quota{channel, token}
}
