package buttons

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// stepTimeout bounds each of these: a new leader's catching up together with the save, the wait for the effect, and the answer.
	stepTimeout = 5 * time.Second
	lookEvery   = 50 * time.Millisecond
	// clickNote, by a click's author and time, means that its action has been saved.
	clickNote = "click/"
	// keepClicksFor outlasts Slack's repeats of an envelope, which come within minutes.
	keepClicksFor = time.Hour
	maxAuthor     = 80

	takingOver = "jobherald is changing its leader, so nothing was done. Try again in a moment."
)

// click is one use of a button or of the menu.
type click struct {
	*slackgo.InteractionCallback
	action *slackgo.BlockAction
	// sender and alertID are what Block has put into the button.
	sender, alertID string
}

func (c click) note() string { return clickNote + c.User.ID + "/" + c.action.ActionTs }

func (c click) parse() (action event.Action, isValid bool) {
	action = event.Action{Verb: event.Verb(c.action.ActionID), By: message.Line(cmp.Or(c.User.Username, c.User.Name, c.User.ID), maxAuthor) + " (Slack)"}
	if action.Verb != event.VerbSilence {
		return action, action.Verb == event.VerbAcknowledge || action.Verb == event.VerbResolve
	}
	action.For, _ = config.ParseDuration(c.action.SelectedOption.Value) // one that is wrong gives zero
	return action, action.For > 0
}

// act returns what to tell the click's author. It calls acknowledge once nothing more can be lost.
func (t *term) act(c click, acknowledge func()) (answer string) {
	action, isValid := c.parse()
	if !isValid || c.sender != t.sender {
		acknowledge()
		return fmt.Sprintf("Nothing was done, because the click reached the jobherald of cluster %s, which does not know this button. "+
			"Either two installs share one Slack app, or the sink has been renamed or its state lost. Use the command jobherald alert instead.", t.Cluster)
	}
	whyNot := t.save(c, &action)
	acknowledge()
	if whyNot != "" {
		return whyNot
	}
	return t.awaitEffect(c, action.Verb)
}

// save completes the action. It outlasts the term, because any replica may write where the next leader will look.
func (t *term) save(c click, action *event.Action) (whyNot string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), stepTimeout)
	defer cancel()
	select {
	case <-t.CaughtUp:
	case <-t.ctx.Done():
	case <-ctx.Done():
		return takingOver
	}
	t.saving.Lock()
	defer t.saving.Unlock()
	open, key := t.Alert(c.alertID)
	switch {
	case t.ctx.Err() != nil: // its alerts may be out of date
		return takingOver
	case t.Memory.Get(c.note()) != nil:
		return "Slack has sent your click twice, and it counts once."
	case open == nil:
		return "This alert has already ended, so nothing was done."
	case key == "":
		return "The trouble that this message tells of is over, so nothing was done. The command jobherald alert list shows what else is wrong with its series."
	case c.Container.ChannelID == "" || t.ChannelOf(t.Memory, key) != c.Container.ChannelID:
		return "Nothing was done, because these buttons work only in the channel that has the alert now."
	case action.Verb == event.VerbAcknowledge && open.Acknowledged != nil, action.Verb == event.VerbSilence && open.Silenced != nil:
		return "Nothing was changed. " + effectOf(action.Verb, open)
	}
	action.Series, action.Revision = open.Key(), open.Revision
	err := t.Actor.Save(ctx, *action)
	if refusal, isRefused := errors.AsType[event.ActionRefusal](err); isRefused {
		return "Nothing was done: " + string(refusal) + "."
	} else if err != nil {
		t.Log.Warn("an action on an alert cannot be saved", "action", action.Verb, "alert", c.alertID, "err", err)
		return "The cluster has not confirmed this, so try again. The log of jobherald says why."
	}
	t.Memory.SetIn(open.Namespace, c.note(), json.RawMessage("true"), keepClicksFor)
	t.Log.Info("an action on an alert is saved", "action", action.Verb, "alert", c.alertID, "series", action.Series.String(), "by", action.By, "slackUser", c.User.ID)
	return ""
}

// effectOf is empty until the verb has had its effect on an alert, which is nil once it has ended.
func effectOf(verb event.Verb, open *event.AlertDetail) string {
	switch {
	case open == nil:
		return "The alert has ended."
	case verb == event.VerbAcknowledge && open.Acknowledged != nil:
		return fmt.Sprintf("The alert is acknowledged by %s.", open.Acknowledged.By)
	case verb == event.VerbSilence && open.Silenced != nil:
		return fmt.Sprintf("The alert is silenced by %s until %s.", open.Silenced.By, open.Silenced.Until.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return ""
}

// awaitEffect says how the alert stands, and not what was asked for: someone else may have been quicker.
func (t *term) awaitEffect(c click, verb event.Verb) string {
	for giveUpAt := time.Now().Add(stepTimeout); time.Now().Before(giveUpAt); clock.Sleep(t.ctx, lookEvery) {
		open, _ := t.Alert(c.alertID)
		if t.ctx.Err() != nil {
			return "This is saved, and takes effect once jobherald has changed its leader."
		}
		if effect := effectOf(verb, open); effect != "" {
			return effect
		}
	}
	return "This is saved, but has had no effect yet. The trouble may have changed meanwhile, or else the command jobherald status says why."
}

// answer shows text to the click's author alone.
func (t *term) answer(c click, text string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), stepTimeout)
	defer cancel()
	body, _ := json.Marshal(struct { // strings and flags always encode
		Text     string `json:"text"`
		Type     string `json:"response_type"`
		Replaces bool   `json:"replace_original"`
		Markdown bool   `json:"mrkdwn"`
	}{Text: slackutilsx.EscapeMessage(event.OneLine(text)), Type: slackgo.ResponseTypeEphemeral})
	reply, err := t.Client.Post(ctx, c.ResponseURL, http.Header{"Content-Type": {"application/json"}}, body)
	if failure := reply.Failure(); err == nil && failure != nil {
		err = failure
	}
	if err != nil {
		t.Log.Warn("the author of a click cannot be answered", "alert", c.alertID, "answer", text, "err", err)
	}
}
