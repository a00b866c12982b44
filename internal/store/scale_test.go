package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// A filled store has the runs of one busy caller, on a route with a trial, and before them one run of a quiet caller.
// Each run has all that can hang on it. No worker runs, so nothing but a job reads it.
type filled struct {
	*Store
	quiet   *agent
	request string // of the quiet run
	added   int
}

const roomy = 1 << 40

func fill(t testing.TB, location string, runs, turns int) *filled {
	f := &filled{Store: open(t, location), quiet: newAgent("quiet", "q")}
	f.stop()
	f.workers.Wait()
	f.quiet.keep = true
	f.request = f.quiet.turn(f.Store, "")
	for i := range runs {
		a := newAgent("busy", fmt.Sprint("run ", i))
		if a.time, a.draw = a.time.Add(-time.Duration(runs-i)*time.Millisecond), untried; i%10 == 0 {
			a.draw = tried
		}
		a.req.Tools[0].Name = fmt.Sprint("read", i%20)
		for range turns {
			a.turn(f.Store, "ok")
		}
		if f.Record(a.rescued(llm.Empty), nil); i%100 == 99 {
			ok(t, f.flush(t.Context()))
		}
	}
	ok(t, f.flush(t.Context()))
	later := time.Now().Add(time.Hour).UnixMicro()
	for _, rows := range []string{
		`ledgers (caller, run, parent, updated) SELECT caller, id, '', updated`,
		`effects (caller, root, id, identity, ended, body) SELECT caller, id, id, id, TRUE, '{}'`,
		`paths (caller, run, start, finish, opening, said, ending, spent, sent) SELECT caller, id, 0, 1, id, number, number, 0, updated`,
		`accounts (name, spent, updated) SELECT id, 1, updated`,
		fmt.Sprintf(`replies (id, request, expires, body) SELECT id, tools, %d, checkpoint`, later+KeptUnderKey.Microseconds()),
	} {
		_, err := f.db.writer.Exec(`INSERT INTO ` + rows + ` FROM runs WHERE caller = 'busy'`)
		ok(t, err)
	}
	if f.Shared() {
		_, err := f.db.writer.Exec(`ANALYZE runs, requests, messages, toolsets, ledgers, effects, paths, accounts, reservations, replies`)
		ok(t, err)
	}
	f.retention = config.Retention{Age: 30 * 24 * time.Hour, Size: roomy}
	ok(t, f.prune(t.Context()))
	return f
}

func errorOf[T any](_ T, err error) error { return err }

var quiet = Viewer{Caller: "quiet"}

// jobs are what is asked of a store. None of them concerns more than a few of the busy caller's runs.
var jobs = []struct {
	name string
	do   func(context.Context, *filled) error
}{
	{"request", func(ctx context.Context, f *filled) error {
		f.added++
		a := newAgent("busy", fmt.Sprint("added ", f.added))
		a.id.Root, a.id.Parent = "run 50", "run 50"
		var reservation *Reservation
		_, err := f.Root(ctx, a.id)
		if err == nil {
			_, err = f.BeginReply(ctx, "busy", a.id.ID, run.Hash{})
		}
		if err == nil {
			_, err = f.State(ctx, a.id)
		}
		if err == nil {
			reservation, err = f.Reserve(ctx, []Account{{Name: "day", Limit: 1}}, 0.1)
		}
		if err == nil {
			err = f.SaveReply(ctx, "busy", a.id.ID, []byte("reply"), KeptUnderKey)
		}
		if err != nil {
			return err
		}
		f.Settle(reservation, 0)
		a.turn(f.Store, "")
		return f.flush(ctx)
	}},
	{"report", func(ctx context.Context, f *filled) error { return errorOf(f.Report(ctx, admin, time.Time{})) }},
	{"trials", func(ctx context.Context, f *filled) error { return errorOf(f.Trials(ctx, admin, time.Time{})) }},
	{"outcome", func(ctx context.Context, f *filled) error {
		return errorOf(f.SetOutcome(ctx, admin, "run 50", Outcome{true}))
	}},
	{"runs", func(ctx context.Context, f *filled) error { return errorOf(f.Runs(ctx, admin, 5)) }},
	{"own runs", func(ctx context.Context, f *filled) error { return errorOf(f.Runs(ctx, quiet, 5)) }},
	{"latest", func(ctx context.Context, f *filled) error { return errorOf(f.Latest(ctx, admin, 5)) }},
	{"own latest", func(ctx context.Context, f *filled) error { return errorOf(f.Latest(ctx, quiet, 5)) }},
	{"busy latest", func(ctx context.Context, f *filled) error { return errorOf(f.Latest(ctx, Viewer{Caller: "busy"}, 5)) }},
	{"show", func(ctx context.Context, f *filled) error { return errorOf(f.Run(ctx, admin, "q")) }},
	{"page", func(ctx context.Context, f *filled) error { return errorOf(f.Page(ctx, quiet, "q", f.request, 5)) }},
	{"problems", func(ctx context.Context, f *filled) error {
		return errorOf(f.Troubled(ctx, admin, []Trouble{Failed, Rescued}, "", 5))
	}},
	{"own problems", func(ctx context.Context, f *filled) error {
		return errorOf(f.Troubled(ctx, quiet, []Trouble{Failed, Rescued}, "", 5))
	}},
	{"health", func(ctx context.Context, f *filled) error {
		return errors.Join(errorOf(f.Outline(ctx, 0)), errorOf(f.Health(ctx)))
	}},
	{"list of runs", func(ctx context.Context, f *filled) error { return errorOf(f.Search(ctx, admin, Search{}, 5)) }},
	{"subagents", func(ctx context.Context, f *filled) error {
		return errorOf(f.Search(ctx, Viewer{Caller: "busy"}, Search{Parent: "run 51"}, 5))
	}},
	{"explain", func(ctx context.Context, f *filled) error { return errorOf(f.Request(ctx, quiet, f.request)) }},
	{"export", func(ctx context.Context, f *filled) error { return errorOf(f.Export(ctx, quiet, "q")) }},
	{"previous response", func(ctx context.Context, f *filled) error { return errorOf(f.Conversation(ctx, "quiet", f.request)) }},
	{"delete", func(ctx context.Context, f *filled) error {
		newAgent("quiet", "unwanted").turn(f.Store, "")
		return f.Delete(ctx, admin, "unwanted")
	}},
	{"retention of nothing", func(ctx context.Context, f *filled) error { return f.prune(ctx) }},
	{"retention of a run", func(ctx context.Context, f *filled) error {
		a := newAgent("busy", "old")
		a.time = a.time.Add(-f.retention.Age - time.Hour)
		a.turn(f.Store, "")
		return f.prune(ctx)
	}},
	{"retention for room", func(ctx context.Context, f *filled) error {
		size := f.db.size
		if f.Shared() {
			size = `SELECT (` + runsSize + `) + (` + toolsSize + `) + (` + repliesSize + `)`
		}
		if f.retention.Size == roomy {
			if err := f.db.query(ctx, size).one(&f.retention.Size); err != nil {
				return err
			}
			f.retention.Size += 20_000
		}
		a := newAgent("busy", "large")
		a.time = a.time.Add(-time.Hour)
		a.turn(f.Store, prose(40_000))
		a.turn(f.Store, "")
		return f.prune(ctx)
	}},
}

// reads returns how much a store has read so far: pages of SQLite, or rows of PostgreSQL.
func (f *filled) reads(t *testing.T) (n int) {
	if f.Shared() {
		execute(t, f.Store, `SELECT pg_stat_force_next_flush()`)
		ok(t, f.db.reader.QueryRow(`SELECT
			(SELECT SUM(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = current_schema()) +
			(SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = current_schema())`).Scan(&n))
		return n
	}
	for _, db := range []*sql.DB{f.db.reader, f.db.writer} {
		conn, err := db.Conn(t.Context())
		ok(t, err)
		for _, counter := range []sqlite.DBStatusOp{sqlite.DBStatusCacheHit, sqlite.DBStatusCacheMiss} {
			ok(t, conn.Raw(func(c any) error {
				pages, _, err := c.(sqlite.DBStatus).Status(counter, false)
				n += pages
				return err
			}))
		}
		conn.Close()
	}
	return n
}

func TestNoJobReadsMoreOfALargerStore(t *testing.T) {
	reads := func(t *testing.T, location string, runs int) (counts []int) {
		f := fill(t, location, runs, 1)
		f.db.reader.SetMaxOpenConns(1) // the counters are a connection's
		for _, job := range jobs {
			least := math.MaxInt // now and then a page splits or moves
			for range 3 {
				before := f.reads(t)
				ok(t, job.do(t.Context(), f))
				least = min(least, f.reads(t)-before)
			}
			counts = append(counts, least)
		}
		return counts
	}
	both(t, func(t *testing.T, location string) {
		other, postgres := location+"2", strings.HasPrefix(location, "postgres")
		if postgres {
			const indexes = "&enable_seqscan=off" // which it would not use on tables this small
			location, other = location+indexes, running.Database(t)+indexes
		}
		small, large := reads(t, location, 150), reads(t, other, 1500)
		for i, job := range jobs {
			if postgres && job.name == "retention for room" {
				continue // which adds up the lengths of a day's saved replies
			}
			if large[i] > small[i]*3/2+5 { // a larger tree is a little deeper
				t.Errorf("%s reads %d, and %d of a store ten times the size", job.name, small[i], large[i])
			}
		}
	})
}

// BenchmarkJobs does each job on a store of 10,000 requests, and on one of ten times as many.
func BenchmarkJobs(b *testing.B) {
	for _, database := range databases {
		for _, runs := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d runs", database, runs), func(b *testing.B) {
				f := fill(b, newLocation(b, database), runs, 10)
				for _, job := range jobs {
					b.Run(job.name, func(b *testing.B) {
						for b.Loop() {
							ok(b, job.do(b.Context(), f))
						}
					})
				}
			})
		}
	}
}
