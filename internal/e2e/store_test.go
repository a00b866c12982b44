package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tsugi/internal/script"
)

func TestSavedRepliesMakeRoomForTheNewestRuns(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 5000 {
		lines = append(lines, fmt.Sprintf("This is line %d.", 1000+i))
	}
	long := strings.Join(lines, "\n")
	b := answering(t, "chat", func(script.Request) script.Reply { return script.Say(long) })
	s := serve(t, chain(b)+"store: tsugi.db\nretention: {size: 2MB}\n")
	ask := func(i int) reply {
		return talk("chat", "Hello.").with("Idempotency-Key", fmt.Sprint(i), "X-Tsugi-Run", fmt.Sprint("run-", i)).send(t.Context(), s.url)
	}
	for i := range 30 {
		ask(i).ok(t)
	}
	s.stop(t)
	s = s.again(t)
	size := func() (bytes int64) {
		for _, name := range []string{"tsugi.db", "tsugi.db-wal"} {
			if info, err := os.Stat(filepath.Join(s.home, name)); err == nil {
				bytes += info.Size()
			}
		}
		return bytes
	}
	for deadline := time.Now().Add(time.Minute); size() > 2_000_000; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the store still has %d bytes", size())
		}
	}
	var runs []struct{ Run string }
	must(t, json.Unmarshal([]byte(member([]byte(s.fetch(t, "/tsugi/v1/runs", "").ok(t).raw), "runs")), &runs))
	if len(runs) < 8 || runs[0].Run != "run-29" {
		t.Errorf("the runs that are left: %v", runs)
	}
	ask(29).is(t, long)
	ask(0).fails(t, http.StatusGone, "Idempotency-Key", "retention.size")
	equal(t, "the calls of the model", b.asked(), 30)
}

func TestNoCommandTakesAnEmptiedStoreForANewOne(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", script.Use("charge", `{"amount":"5"}`)))+effectRules+"store: tsugi.db\n")
	chargeKey(t, shopping("chat").next(t, s))
	s.kill()
	path := filepath.Join(s.home, "tsugi.db")
	must(t, os.Truncate(path, 0))
	files := func() string {
		return fmt.Sprintf("%q", [][]byte{readFile(t, path), readFile(t, path+"-wal"), readFile(t, path+"-shm")})
	}
	before := files()
	for _, line := range []string{"serve", "runs", "runs show r", "runs export r", "runs delete r", "report", "explain q"} {
		out, err := command(t.Context(), t, s.home, append(strings.Fields(line), s.args...)...).CombinedOutput()
		if err == nil || files() != before {
			t.Errorf("%s: it ended with %v, or changed a file", line, err)
		}
		holds(t, "the error of "+line, string(out), "damaged", "-wal")
	}
}
