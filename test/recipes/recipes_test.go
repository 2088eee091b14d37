// Package recipes runs the webhook bodies of the manual against the services that they are for.
package recipes

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

var recipe = regexp.MustCompile("(?ms)^````yaml\n(sinks:\n  - name: (\\S+)\n.*?)^````$")

// origin is replaced wherever a recipe has one, so that no test reaches a hosted service.
var origin = regexp.MustCompile(`https?://[^/\s]+`)

// forEachRecipe plays a scenario, and hands check what the service then shows.
func forEachRecipe(t *testing.T, scenario func(*sinksim.World), check func(*testing.T, []post)) {
	t.Helper()
	services := map[string]func(*testing.T, *sinksim.Clock) service{"discord": startDiscord, "google-chat": startGoogleChat, "ntfy": startNtfy}
	page, err := os.ReadFile(repo.Path("docs", "tasks", "send-to-other-chats.md"))
	recipes := recipe.FindAllStringSubmatch(string(page), -1)
	if len(recipes) != len(services) {
		t.Fatalf("the page has %d recipes: %v", len(recipes), err)
	}
	for _, found := range recipes {
		file, name := found[1], found[2]
		t.Run(name, func(t *testing.T) {
			clock := &sinksim.Clock{}
			s := services[name](t, clock)
			for variable, value := range s.variables {
				t.Setenv(variable, value)
			}
			local := origin.ReplaceAllLiteralString(strings.Replace(file, "name: "+name, "name: it", 1), s.url)
			sinksim.Run(t, sinksim.Sink{Kind: webhook.Kind(), File: local}, clock, scenario)
			check(t, s.posts())
		})
	}
}

func TestARecipeTellsOfATestAFailureAndItsRecovery(t *testing.T) {
	forEachRecipe(t, func(w *sinksim.World) {
		if failure := w.SendTest(); failure != nil {
			w.Error(failure)
		}
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobStarted, event.JobFailed)
		cron.Run(event.JobFailed)
		cron.Run(event.JobSucceeded)
		w.Settle()
	}, func(t *testing.T, posts []post) {
		t.Helper()
		var titles []string
		for _, p := range posts {
			titles = append(titles, p.title)
		}
		want := []string{"Test from jobherald", "❌ Job failed: ns/cron-1", "✅ CronJob recovered: ns/cron"}
		if !slices.Equal(titles, want) || !strings.Contains(posts[1].text, "kubectl -n ns") {
			t.Errorf("got %q", posts)
		}
	})
}

func TestARecipeTellsOfAnAcknowledgementAndOfAnEndThatIsNoRecovery(t *testing.T) {
	forEachRecipe(t, func(w *sinksim.World) {
		w.CronJob("ns/cron").Run(event.JobFailed)
		w.Watcher.Acknowledge("ns/cron", "ana", "<!channel> mine")
		w.Watcher.Resolve("ns/cron", "bo", "")
		w.Settle()
	}, func(t *testing.T, posts []post) {
		t.Helper()
		want := [][2]string{
			{"❌ Job failed: ns/cron-1", "jobherald alert ack ns/cron"}, {"👀 Alert acknowledged: ns/cron", "‹!channel› mine"}, {"⏹️ Alert closed by hand: ns/cron", "bo "},
		}
		if !slices.EqualFunc(posts, want, func(p post, w [2]string) bool { return p.title == w[0] && strings.Contains(p.text, w[1]) }) {
			t.Errorf("got %q", posts)
		}
	})
}

func TestABurstPastTheRateLimitIsToldWithinAMinute(t *testing.T) {
	const count = 12
	forEachRecipe(t, func(w *sinksim.World) {
		for i := range count {
			w.Tell(sinksim.About(fmt.Sprint("ns/job-", i), event.JobFailed))
		}
		time.Sleep(time.Minute)
	}, func(t *testing.T, posts []post) {
		t.Helper()
		if len(posts) != count {
			t.Errorf("%d of %d are told", len(posts), count)
		}
	})
}

func TestAwkwardTextFitsAndPingsNobody(t *testing.T) {
	pingOrLink := regexp.MustCompile(`[<>]|\]\(|@everyone|@here`)
	forEachRecipe(t, func(w *sinksim.World) {
		w.TellAwkward(3, 15)
		e, widest := sinksim.FailsWith("ns/"+strings.Repeat("💥", 300), "Error", 1), strings.Repeat("💥", 5000)
		e.Data.Summary, e.Data.Cause.Message = widest, "m"+widest
		w.Tell(e)
		w.Settle()
	}, func(t *testing.T, posts []post) {
		t.Helper()
		for _, p := range posts {
			if found := pingOrLink.FindString(p.title + p.text); found != "" {
				t.Errorf("a post has %q: %.500q", found, p)
			}
		}
		if len(posts) < 36 {
			t.Errorf("only %d posts", len(posts))
		}
	})
}

func TestAnEventOnWhichTheBodyFailsIsKeptUntilThatIsCorrected(t *testing.T) {
	chat := startGoogleChat(t, nil)
	withBody := func(text string) sinksim.Sink {
		body := `{"text": "a\n` + "```" + `\n` + text + `\n` + "```" + `"}`
		return sinksim.Sink{Kind: webhook.Kind(), Block: fmt.Sprintf("url: %q, body: '%s'", chat.variables["GOOGLE_CHAT_URL"], body)}
	}
	sinksim.Run(t, withBody("{{slice .Name 0 5}}"), nil, func(w *sinksim.World) {
		w.Tell(sinksim.About("ns/a", event.JobFailed))
		w.Tell(sinksim.About("ns/a-long-name", event.JobFailed))
		time.Sleep(time.Minute)
		if dead := w.Status().DeadLetters; len(dead) != 1 || len(chat.posts()) != 1 {
			w.Errorf("there are %d posts, and the dead letters %+v", len(chat.posts()), dead)
		}
		w.Reconfigure(withBody("{{head 5 .Name}}"))
		w.Redeliver("it")
		w.Settle()
	})
	if posts := chat.posts(); len(posts) != 2 || posts[1].text != "```\na\n```" {
		t.Errorf("got %q", posts)
	}
}
