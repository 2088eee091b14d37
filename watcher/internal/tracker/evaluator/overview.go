package evaluator

import (
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// OverviewOf sums up a saved state.
func OverviewOf(state.State) status.Overview {
	_ = config.Watch{}
	return status.Overview{}
}
