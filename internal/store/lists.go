package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Troubled returns the viewer's requests that had one of some troubles, newest first. With the id of a request, it goes on
// after that one.
func (s *Store) Troubled(ctx context.Context, viewer Viewer, troubles []Trouble, after string, limit int) (requests []*Request, err error) {
	s.CatchUp(ctx)
	caller, before := safeName(viewer.Caller), int64(math.MaxInt64)
	if after != "" {
		err = s.db.query(ctx, `SELECT number FROM requests WHERE `+viewer.seesBy("owner")+` AND id = $2`, caller, safeName(after)).one(&before)
	}
	// Each trouble is read apart, as only then does an index give its order.
	parts, args := make([]string, len(troubles)), []any{caller, before, limit}
	for i, trouble := range troubles {
		args = append(args, string(trouble))
		parts[i] = fmt.Sprintf(`SELECT number FROM (SELECT number FROM requests WHERE %s AND trouble <> '' AND trouble = $%d AND number < $2
			ORDER BY number DESC LIMIT $3) latest`, viewer.seesBy("owner"), len(args))
	}
	if err == nil {
		err = s.eachRequest(ctx, func(r *Request) { requests = append(requests, r) }, `SELECT body FROM requests WHERE number IN (`+
			strings.Join(parts, " UNION ALL ")+` ORDER BY 1 DESC LIMIT $3) ORDER BY number DESC`, args...)
	}
	return requests, s.db.wrap(err)
}

// Cursor returns what Search takes to go on after the run.
func (t *Task) Cursor() string { return fmt.Sprint(t.Updated.UnixMicro(), "/", t.ID) }

// A Search picks runs. The zero value picks all.
type Search struct {
	Words  string // a part of a run's id, caller, home or latest model, in either case; or the id of one of its requests
	Parent string // the run that started them
	After  string // a Cursor
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// Search lists runs, the most recently active first.
func (s *Store) Search(ctx context.Context, viewer Viewer, search Search, limit int) (tasks []*Task, _ error) {
	var args []any
	param := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args)+1) // the first is the viewer's
	}
	var rest string
	if words := safeName(search.Words); words != "" {
		rest += fmt.Sprintf(`AND (lower(id || ' ' || caller || ' ' || model || ' ' || answered_by) LIKE lower(%s) ESCAPE '\'
			OR number = (SELECT run FROM requests WHERE id = %s)) `, param("%"+likeEscapes.Replace(words)+"%"), param(words))
	}
	if search.Parent != "" {
		rest += `AND parent <> '' AND parent = ` + param(safeName(search.Parent)) + " "
	}
	micros, id, _ := strings.Cut(search.After, "/")
	if updated, err := strconv.ParseInt(micros, 10, 64); err == nil {
		rest += fmt.Sprintf(`AND updated <= %[1]s AND (updated < %[1]s OR id < %[2]s) `, param(updated), param(safeName(id)))
	}
	rest += `ORDER BY updated DESC, id DESC LIMIT ` + param(limit)
	runs, err := s.summaries(ctx, viewer, rest, args...)
	for _, found := range runs {
		if task, err := s.task(ctx, found); err == nil {
			tasks = append(tasks, task)
		} else if !errors.Is(err, ErrNotFound) { // or else it has just been removed
			return nil, err
		}
	}
	return tasks, err
}

// mostChanges bounds those of a Page.
const mostChanges = 10

// FirstPage stands for a request on a run's first page, even while the run has none.
const FirstPage = "first"

// A Page is a run with only some of its requests, and the steps of all.
type Page struct {
	*Task
	Run     *Run
	Steps   []Step     // in the order in which they ended, which is how requests fill pages
	Skipped int        // those before this page's
	Changes []*Request // the latest that gave the run or its turn to another model, or ended a stuck turn, oldest first
}

// A Step is what a chart shows of a request.
type Step struct {
	Request string
	Trouble Trouble
	Use
}

// Page returns the page of a run that holds a request, or else its last.
func (s *Store) Page(ctx context.Context, viewer Viewer, id, request string, size int) (*Page, error) {
	found, err := s.find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	page, place := new(Page), -1
	var step Step
	var unread []byte
	var unpacker unpacker
	err = s.db.query(ctx, `SELECT id, COALESCE(trouble, ''), prompt_tokens, known_tokens, cached_tokens, price_usd, unpriced,
		CASE WHEN trouble IS NULL THEN body END FROM requests WHERE run = $1 ORDER BY number`, found.number).each(func() error {
		if unread != nil {
			r, err := unpacker.request(unread)
			if err != nil {
				return err
			}
			step.Trouble, step.Use = r.Trouble(), r.Use()
		}
		if step.Request == request || request == FirstPage && place < 0 {
			place = len(page.Steps)
		}
		page.Steps = append(page.Steps, step)
		return nil
	}, &step.Request, &step.Trouble, &step.Input, &step.KnownInput, &step.CacheRead, &step.Cost.USD, &step.Cost.Unknown, &unread)
	if err != nil {
		return nil, s.db.wrap(err)
	}
	if place < 0 {
		place = max(0, len(page.Steps)-1)
	}
	page.Skipped = place - place%size
	if page.Task, err = s.task(ctx, found); err == nil {
		page.Run, err = s.readRun(ctx, found, page.Skipped, min(size, len(page.Steps)-page.Skipped))
	}
	if err == nil {
		err = s.db.wrap(s.eachRequest(ctx, func(r *Request) { page.Changes = slices.Insert(page.Changes, 0, r) },
			`SELECT body FROM requests WHERE run = $1 AND changed_model ORDER BY number DESC LIMIT $2`, found.number, mostChanges))
	}
	return page, err
}
