package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // the driver

	"tsugi/internal/script"
	"tsugi/internal/store/pgtest"
)

// releases has a folder for each format of the store; its README says what they hold.
const releases = "testdata/releases"

var databases = []string{"sqlite", "postgres"}

// A recording is what goes with a released store.
type recording struct {
	Day     string // of UTC, on which it was written
	Printed []printout
	Next    map[string]nextRequest
}

// A printout is a command, and the JSON that the release printed for it.
type printout struct {
	Args   []string
	Output json.RawMessage
}

// A nextRequest goes on from a released store.
type nextRequest struct {
	Wire   string
	Header []string
	Body   string
	Was    string `json:",omitempty"` // what the release had given out: a key, a run's name or a reply
}

// A site is a home with a release's config, a store of its own, and a backend whose replies the test sets.
type site struct {
	home, config   string
	driver, source string // of the store, for sql.Open
	backend        *backend
	replies        chan script.Reply
}

func newSite(t *testing.T, config, database string) *site {
	t.Helper()
	s := &site{home: t.TempDir(), driver: "sqlite", replies: make(chan script.Reply, 16)}
	s.config, s.source = filepath.Join(s.home, "tsugi.yaml"), filepath.Join(s.home, "tsugi.db")
	if database == "postgres" {
		server, err := pgtest.Start()
		pgtest.Check(t, err)
		t.Cleanup(server.Close)
		s.driver, s.source = "pgx", server.Database(t)
	}
	s.backend = answering(t, "chat", func(script.Request) script.Reply {
		select {
		case reply := <-s.replies:
			return reply
		default:
			return script.Say("Done.")
		}
	})
	text := address.ReplaceAllString(string(readFile(t, config)), s.backend.server.URL)
	text = regexp.MustCompile(`(?m)^store: .*`).ReplaceAllLiteralString(text, "store: "+quote(s.source))
	must(t, os.WriteFile(s.config, []byte(text), 0o600))
	return s
}

func readFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

// expect sets the backend's next replies. After them it says "Done."
func (s *site) expect(replies ...script.Reply) {
	for len(s.replies) > 0 {
		<-s.replies
	}
	for _, reply := range replies {
		s.replies <- reply
	}
}

func (s *site) print(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t.Context(), t, s.home, append(args, "--config", s.config)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("tsugi %q: %v: %s", args, err, &stderr)
	}
	return out
}

// restore copies a released store into the site.
func (s *site) restore(t *testing.T, folder string) *sql.DB {
	db, err := sql.Open(s.driver, s.source)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	if s.driver == "sqlite" {
		err = os.WriteFile(s.source, readFile(t, folder, "tsugi.db"), 0o600)
	} else {
		_, err = db.Exec(string(readFile(t, folder, "postgres.sql")))
	}
	must(t, err)
	return db
}

// makeCurrent moves to the present what a store holds only for a time: saved replies, and the budgets of its day and
// month. These go to tomorrow too, in case midnight passes.
func makeCurrent(t *testing.T, db *sql.DB, day string) {
	now := time.Now().UTC()
	_, err := db.Exec(`UPDATE replies SET expires = $1`, now.Add(time.Hour).UnixMicro())
	must(t, err)
	for _, layout := range []string{"2006-01-02", "2006-01"} {
		for _, at := range []time.Time{now, now.AddDate(0, 0, 1)} {
			_, err := db.Exec(`INSERT INTO accounts (name, spent, updated)
				SELECT replace(name, $1, $2), spent, updated FROM accounts WHERE name LIKE '%' || $1 ON CONFLICT DO NOTHING`,
				day[:len(layout)], at.Format(layout))
			must(t, err)
		}
	}
}

func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	t.Helper()
	configs, _ := filepath.Glob(filepath.Join(releases, "*", "tsugi.yaml")) // the pattern is valid
	if len(configs) == 0 {
		t.Fatal("there is no release in", releases)
	}
	for _, config := range configs {
		t.Run(filepath.Base(filepath.Dir(config)), func(t *testing.T) { test(t, filepath.Dir(config)) })
	}
}

func TestReleasedInitConfigServes(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, folder string) {
		site := newSite(t, filepath.Join(folder, "init.yaml"), "sqlite")
		talk("chat", "Hello.").next(t, serve(t, string(readFile(t, site.config)))).is(t, "Done.")
		equal(t, "the model", site.backend.request(t, 0).Model, script.Model)
	})
}

func TestReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, folder string) {
		each(t, databases, func(t *testing.T, database string) {
			var recorded recording
			must(t, json.Unmarshal(readFile(t, folder, database+".json"), &recorded))
			site := newSite(t, filepath.Join(folder, "tsugi.yaml"), database)
			db := site.restore(t, folder)
			makeCurrent(t, db, recorded.Day)
			for _, p := range recorded.Printed {
				covers(t, strings.Join(p.Args, " ")+": ", site.print(t, p.Args...), p.Output)
			}
			goOn(t, site, db, recorded.Next)
		})
	})
}

// covers checks that JSON has all that other JSON has. Its objects may have more members.
func covers(t *testing.T, path string, got, want json.RawMessage) {
	t.Helper()
	var gotMembers, wantMembers map[string]json.RawMessage
	var gotItems, wantItems []json.RawMessage
	switch {
	case json.Unmarshal(want, &wantMembers) == nil && wantMembers != nil && json.Unmarshal(got, &gotMembers) == nil && gotMembers != nil:
		for name := range wantMembers {
			covers(t, path+"."+name, gotMembers[name], wantMembers[name])
		}
	case json.Unmarshal(want, &wantItems) == nil && len(wantItems) > 0 && json.Unmarshal(got, &gotItems) == nil && len(gotItems) == len(wantItems):
		for i := range wantItems {
			covers(t, fmt.Sprintf("%s[%d]", path, i), gotItems[i], wantItems[i])
		}
	default:
		equal(t, path, rounded(got), rounded(want))
	}
}

// rounded spells JSON in one way. A sum of money depends in its last digits on the order of the rows.
func rounded(value json.RawMessage) string {
	var number float64
	if strings.Contains(string(value), ".") && json.Unmarshal(value, &number) == nil {
		return fmt.Sprintf("%.12g", number)
	}
	return canonical(string(value))
}

// goOn sends the requests whose answers rest on what a release stored.
func goOn(t *testing.T, site *site, db *sql.DB, next map[string]nextRequest) {
	s := serveIn(t, site.home, "--config", site.config)
	var was string            // of the latest request
	var seen []script.Request // by the backend, for that request
	send := func(name string, replies ...script.Reply) reply {
		t.Helper()
		t.Log("sending", name)
		site.expect(replies...)
		req, before := next[name], site.backend.asked()
		r := clients[req.Wire].ask(t.Context(), s.url, &exchange{body: req.Body, header: req.Header})
		was, seen = req.Was, site.backend.Requests()[before:]
		return r
	}
	withheld := func(name string, call script.Reply, told string) {
		t.Helper()
		send(name, call).is(t, "Done.")
		equal(t, "that the model is told "+told, seen[len(seen)-1].Mentions(told), true)
	}
	rows := func() (n [2]int) {
		s.fetch(t, "/tsugi/v1/runs", "", bearer("ada-key")...).ok(t) // which writes what is queued
		must(t, db.QueryRow(`SELECT (SELECT COUNT(*) FROM messages), (SELECT COUNT(*) FROM toolsets)`).Scan(&n[0], &n[1]))
		return n
	}

	before := rows()
	r := send("home").is(t, "Done.")
	equal(t, "the unnamed run", r.header.Get("X-Tsugi-Run"), was)
	equal(t, "its home", seen[0].Model, "small-1")
	equal(t, "the messages and sets of tools, after a call and its result", rows(), [2]int{before[0] + 2, before[1]})
	record := s.fetch(t, "/tsugi/v1/requests/"+r.header.Get("X-Tsugi-Request"), "", bearer("ada-key")...).ok(t)
	var ranked []struct {
		Cached int `json:"cached_tokens"`
	}
	must(t, json.Unmarshal([]byte(member([]byte(record.raw), "decision", "ranked")), &ranked))
	equal(t, "that its prompt is known to be cached", ranked[0].Cached > 0, true)

	r = send("previous response").is(t, "Done.")
	equal(t, "the run of the previous response", r.header.Get("X-Tsugi-Run"), was)
	holds(t, "the prompt", string(seen[0].Body), "Be brief.", "What is this?", picture, "Echoing.", "ping", "pong")

	r = send("saved reply").ok(t)
	equal(t, "the saved reply", summary(r), was)
	equal(t, "the calls of a model for it", len(seen), 0)
	send("saved reply's key").fails(t, http.StatusUnprocessableEntity, "Idempotency-Key")

	for _, name := range []string{"run budget", "day budget", "month budget", "lapsed reservation"} {
		holds(t, "the error", send(name).raw, "budget")
		equal(t, "the calls of a model over the "+name, len(seen), 0)
	}

	// The same effects as the release let out, spelt otherwise.
	charge := script.Use("charge", `{"order":{"lines":[-0.0,1000,"é"],"id":9007199254740993},"amount":1.25e1}`)
	note := script.Use("write_note", `{"path":"a.txt","text":"Other words."}`)
	withheld("succeeded", charge, "receipt 77")
	withheld("unknown without a key", note, "may have taken effect")
	withheld("late retry", charge, "receipt 78")
	for _, name := range []string{"failed", "unknown with a key"} {
		key := chargeKey(t, send(name, charge))
		equal(t, "the key of the effect that is "+name, key, was)
	}
	if chargeKey(t, send("next turn", charge)) == was {
		t.Error("the effect of a new turn has the key of the last")
	}
}

// summary is all of a reply that must be the same when it is given again.
func summary(r reply) string { return fmt.Sprint(r.id, r.reasoning, r.text, r.calls, r.stop, r.usage) }
