package pagerduty_test

import (
	"fmt"
	"testing"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

func TestIncidentsLinkToThePage(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		w.WantLinksToThePage(func() (links string) {
			for _, e := range pager.Events() {
				links += fmt.Sprint(e.Links)
			}
			return links
		})
	})
}
