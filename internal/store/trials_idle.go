package store

import (
	"slices"

	"tsugi/internal/config"
)

// NoteIfIdle has the verdict say so if the trial is paused or over, which only the config in force can tell.
func (t *Trial) NoteIfIdle(routes []*config.Route) {
	i := slices.IndexFunc(routes, func(route *config.Route) bool { return route.Name == t.Route })
	switch {
	case i < 0: // this may not be the server's config
	case routes[i].Trial == nil || routes[i].Trial.Model != t.Trial.Name:
		t.Verdict = t.Idle("the trial is no longer in the config")
	case routes[i].Trial.Share == 0:
		t.Verdict = t.Idle("the trial is paused, as its share is 0")
	}
}
