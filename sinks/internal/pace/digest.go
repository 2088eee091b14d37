package pace

import (
	"sort"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// digest names the first of waiting, as many as fit. It leaves out links and hints
// if with them all that waits would take more than so many posts: the names matter most.
func (p Pacer) digest(waiting []extension.Envelope, posts int) Post {
	messages := p.firstThatFit(len(waiting), func(i int) message.Message { return message.Of(waiting[i], p.Links) })
	if len(messages)*posts < len(waiting) {
		nameOnly := func(i int) message.Message {
			m := message.Of(waiting[i], nil)
			m.Links, m.Hint = nil, ""
			return m
		}
		messages = p.firstThatFit(len(waiting), nameOnly)
		if len(messages) == 0 {
			messages = append(messages, nameOnly(0))
		}
	}
	return Post{Messages: messages, Digest: new(message.NewDigest(messages)), isPartial: len(messages) < len(waiting)}
}

// firstThatFit doubles its count before it bisects, so that its cost follows the size of one digest and not that of the backlog.
func (p Pacer) firstThatFit(total int, messageAt func(int) message.Message) []message.Message {
	var messages []message.Message
	fits := func(count int) bool {
		for len(messages) < count {
			messages = append(messages, messageAt(len(messages)))
		}
		return p.Fits(message.NewDigest(messages[:count]))
	}
	enough, tooMany := 0, min(16, total)
	for fits(tooMany) {
		if tooMany == total {
			return messages
		}
		enough, tooMany = tooMany, min(2*tooMany, total)
	}
	enough += sort.Search(tooMany-enough-1, func(more int) bool { return !fits(enough + more + 1) })
	return messages[:enough]
}

// report has as many lines in each section as fit in one post.
func (p Pacer) report(envelope extension.Envelope) Post {
	longest := 0
	for _, section := range envelope.Alert.Report.Sections {
		longest = max(longest, len(section.Lines))
	}
	lines := sort.Search(longest, func(lines int) bool { return !p.Fits(message.NewReport(envelope, lines+1)) })
	return Post{Messages: []message.Message{message.Of(envelope, nil)}, Digest: new(message.NewReport(envelope, lines))}
}
