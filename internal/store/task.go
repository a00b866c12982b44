package store

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"tsugi/internal/route"
)

// A Task is a run with the sums of its requests. Only a root has those of subagents, at any depth.
type Task struct {
	Summary
	Root                  string // its own id, unless it is a subagent
	Own, Subagents, Total Tally
	Stuck                 int // of its own requests
	State                 route.State
}

// Task returns one run. It reads none of its records, so a long run takes no longer.
func (s *Store) Task(ctx context.Context, viewer Viewer, id string) (*Task, error) {
	found, err := s.find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	return s.task(ctx, found)
}

func (s *Store) task(ctx context.Context, found Summary) (*Task, error) {
	var body, routed []byte
	var counted bool
	var state route.State
	err := s.db.query(ctx, `SELECT share, state, counted = requests FROM runs WHERE number = $1`, found.number).one(&body, &routed, &counted)
	_ = json.Unmarshal(routed, &state)                      // a run that was never routed has none
	found.AnsweredBy = cmp.Or(found.AnsweredBy, state.Home) // the first release kept only the home
	share := decode[share](body)
	if err == nil && !counted { // until the next recount
		share.Own = sums{}
		err = s.eachRequest(ctx, share.Own.count, `SELECT body FROM requests WHERE run = $1`, found.number)
	}
	var total sums
	total.add(&share.Own, 1)
	total.add(&share.Subagents, 1)
	return &Task{
		Summary: found, Root: cmp.Or(share.Root, found.Parent, found.ID), Stuck: share.Own.Stuck, State: state,
		Own: share.Own.tally(found.ID), Subagents: share.Subagents.tally(found.ID), Total: total.tally(found.ID),
	}, s.db.wrap(err)
}

// Recent returns the records of a task's own latest requests, newest first.
func (s *Store) Recent(ctx context.Context, task *Task, limit int) (requests []*Request, err error) {
	err = s.eachRequest(ctx, func(request *Request) { requests = append(requests, request) },
		`SELECT body FROM requests WHERE run = $1 ORDER BY number DESC LIMIT $2`, task.number, limit)
	return requests, s.db.wrap(err)
}
