package route

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/run"
)

// A Draw is how a run was dealt to one side of a trial. Only runs that have one are compared, as only chance parts them.
type Draw struct {
	Route   string  `json:"route,omitzero"`
	Model   string  `json:"model,omitzero"`   // on trial
	Against string  `json:"against,omitzero"` // the route's first other model
	Share   float64 `json:"share,omitzero"`   // at the time
	Tried   bool    `json:"tried,omitzero"`   // it fell to that model
}

func (d Draw) isOf(route *config.Route) bool {
	return d.Route == route.Name && d.Model == route.Trial.Model
}

// draw returns a run's draw for the route's trial, and whether the run has that model. A subagent goes with its root, so
// that a task is on one side as a whole. A run that was on the route before the trial gets no draw.
func (r *Router) draw(route *config.Route, req *Request, state State) (_ Draw, tried bool) {
	trial, rootID := route.Trial, cmp.Or(req.Root, req.Run)
	if trial == nil || req.Role == run.Side {
		return Draw{}, false
	}
	switch root := r.recall(rootID, req.StoredRoot); {
	case state.Draw.isOf(route):
		return state.Draw, state.Draw.Tried
	case state.Route == route.Name:
		return Draw{}, state.Trial == trial.Model
	case root.Draw.isOf(route):
		return root.Draw, root.Draw.Tried
	case route == r.mainRoute(req.Caller, root.Route):
		return Draw{}, root.Trial == trial.Model
	case trial.Share == 0:
		return Draw{}, false
	}
	hash := sha256.Sum256([]byte(trial.Model + "\x00" + rootID)) // so that replicas agree
	tried = float64(binary.BigEndian.Uint32(hash[:]))/(1<<32) < trial.Share
	others := slices.DeleteFunc(slices.Clone(route.Models), func(name string) bool { return name == trial.Model })
	return Draw{route.Name, trial.Model, cmp.Or(others...), trial.Share, tried}, tried
}

// mainRoute returns the caller's route of that name for main requests, or nil. One for subagents may share the name.
func (r *Router) mainRoute(caller, name string) *config.Route {
	for _, route := range r.config.Routes {
		if route.Name == name && route.Takes(caller, run.Main) {
			return route
		}
	}
	return nil
}

// Diverted reports whether the first choice of the run's side of its trial was resting, or the model on trial ruled out.
// Such a request meets no fault, and without this a model that cannot serve would pass for the one that stands in.
func (d *Decision) Diverted() bool {
	draw := d.State.Draw
	switch {
	case d.Side || draw.Route != d.Route:
		return false
	case draw.Tried:
		return slices.ContainsFunc(d.Ranked, func(s Score) bool { return s.Resting && s.Model == draw.Model }) ||
			len(d.Ranked) > 0 && slices.ContainsFunc(d.RuledOut, func(out RuledOut) bool { return out.Model == draw.Model })
	}
	return slices.ContainsFunc(d.Ranked, func(s Score) bool { return s.Resting && s.Model != draw.Model && s.Total < d.Ranked[0].Total })
}
