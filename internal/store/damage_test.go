package store

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files holds the bytes of a database and of the files beside it, by their suffixes.
type files map[string]string

func filesAt(path string) files {
	found := files{}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if data, err := os.ReadFile(path + suffix); err == nil {
			found[suffix] = string(data)
		}
	}
	return found
}

func (f files) write(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "tsugi.db")
	for suffix, data := range f {
		ok(t, os.WriteFile(path+suffix, []byte(data), 0o600))
	}
	return path
}

func (f files) with(suffix, data string) files {
	changed := maps.Clone(f)
	changed[suffix] = data
	return changed
}

func (f files) without(suffix string) files {
	changed := maps.Clone(f)
	delete(changed, suffix)
	return changed
}

func (f files) zeroed(suffix string, from, to int) files {
	return f.with(suffix, f[suffix][:from]+strings.Repeat("\x00", to-from)+f[suffix][to:])
}

// killed returns what a process leaves that dies: in its first seconds, after an effect once its log has been emptied,
// and with a log beside that.
func killed(t *testing.T) (young, idle, busy files) {
	path := filepath.Join(t.TempDir(), "tsugi.db")
	s := open(t, path)
	saveReply(t, s, "key", "reply")
	young = filesAt(path)
	release(t, s, newAgent("", "r").id)
	ok(t, s.db.shrink(t.Context()))
	idle = filesAt(path)
	a := newAgent("", "r")
	a.turn(s, prose(5000))
	a.turn(s, "")
	ok(t, s.flush(t.Context()))
	return young, idle, filesAt(path)
}

func TestAStoreThatHadDataNeverOpensAsNew(t *testing.T) {
	young, idle, busy := killed(t)
	cases := map[string]files{
		"emptied beside an empty log": idle.with("", ""),
		"young without its log":       young.without("-wal"),
		"young with a hole in a log":  young.zeroed("-wal", 2000, 3000),
		"cut to its first page":       busy.with("", busy[""][:pageSize]),
	}
	for age, f := range map[string]files{"young": young, "old": busy} {
		cases[age+" and missing"] = f.without("")
		cases[age+" and emptied"] = f.with("", "")
		cases[age+" and emptied, with no index"] = f.with("", "").without("-shm")
		cases[age+" and cut to a byte"] = f.with("", f[""][:1])
		cases[age+" and cut after its header"] = f.with("", f[""][:100])
		cases[age+" with a zeroed header"] = f.zeroed("", 0, 100)
		cases[age+" and all zeros"] = f.zeroed("", 0, len(f[""]))
		cases[age+" with a zeroed header of its log"] = f.zeroed("-wal", 0, logHeaderSize)
		cases[age+" with a zeroed salt in its log"] = f.zeroed("-wal", 16, 24)
	}
	for name, before := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := before.write(t)
			wantMessage(t, Check(t.Context(), path), path, "damaged")
			wantMessage(t, tryOpen(t, path), path, "damaged")
			if !maps.Equal(filesAt(path).without("-shm"), before.without("-shm")) { // SQLite rebuilds that index at will
				t.Error("it was changed")
			}
		})
	}
	t.Run("behind a link", func(t *testing.T) {
		link := filepath.Join(t.TempDir(), "link.db")
		if err := os.Symlink(young.with("", "").write(t), link); err != nil {
			t.Skip(err)
		}
		wantMessage(t, tryOpen(t, link), "damaged")
	})
}

func TestAFileThatSeveralStartsHaveFormattedOpens(t *testing.T) {
	path := files{"": ""}.write(t)
	f := sqliteFile{path: path, writer: pool(path, 1)}
	defer f.writer.Close()
	for range 4 {
		ok(t, f.format(t.Context()))
	}
	ok(t, tryOpen(t, path))
}

func TestWhatAKilledProcessLeavesOpens(t *testing.T) {
	young, idle, busy := killed(t)
	for name, test := range map[string]struct {
		files
		effects int
	}{
		"just created":               {files{"": ""}, 0},
		"empty with an empty log":    {files{"": "", "-wal": ""}, 0},
		"just formatted":             {files{"": young[""]}, 0},
		"before its first write":     {young.with("-wal", ""), 0},
		"in the header of its log":   {young.with("-wal", young["-wal"][:10]), 0},
		"in its migration":           {young.with("-wal", young["-wal"][:5000]), 0},
		"moved away with its log":    {busy.without("").without("-wal"), 0},
		"deleted when idle":          {idle.without(""), 0},
		"young":                      {young, 0},
		"idle":                       {idle, 1},
		"busy":                       {busy, 1},
		"in the middle of a write":   {busy.with("-wal", busy["-wal"][:len(busy["-wal"])-500]), 1},
		"a copy beside an old index": {idle.without("-wal"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := test.write(t)
			if ok(t, Check(t.Context(), path)); !maps.Equal(filesAt(path).without("-shm"), test.without("-shm")) {
				t.Error("the check changed it")
			}
			race(3, func(int) {
				if err := tryOpen(t, path); err != nil {
					t.Error(err)
				}
			})
			if n := count(t, open(t, path), "effects"); n != test.effects {
				t.Errorf("it has %d effects", n)
			}
		})
	}
}

func TestNoDamageToTheLogRepeatsAnEffect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tsugi.db")
	s := open(t, path)
	for _, moment := range []string{"first", "later", "before more writes"} {
		a := newAgent("", moment)
		if release(t, s, a.id); moment == "before more writes" {
			a.turn(s, prose(5000))
			ok(t, s.flush(t.Context()))
		}
		f := filesAt(path)
		cases := map[string]files{
			"deleted":        f.without("-wal"),
			"emptied":        f.with("-wal", ""),
			"with no header": f.with("-wal", f["-wal"][:20]),
			"with a hole":    f.zeroed("-wal", 40, 140),
		}
		for eighths := 1; eighths < 8; eighths++ {
			cases[fmt.Sprint("cut to ", eighths, " eighths")] = f.with("-wal", f["-wal"][:len(f["-wal"])*eighths/8])
		}
		for name, left := range cases {
			t.Run(moment+" and "+name, func(t *testing.T) {
				if release(t, open(t, left.write(t)), a.id).Withheld == nil {
					t.Error("it is released again")
				}
			})
		}
		wantMessage(t, tryOpen(t, f.with("", "").without("-shm").write(t)), "damaged")
	}
}
