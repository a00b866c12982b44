package store

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// catchUp adds turns that the store does not see, as when a session is moved to tsugi.
func (a *agent) catchUp(turns int) {
	for range turns {
		n := len(a.req.Messages)
		a.req.Messages = append(a.req.Messages, llm.Say(llm.Assistant, fmt.Sprint("Step ", n)), llm.Say(llm.User, "Go on."))
	}
}

func TestALongHistoryIsPackedAndStoredOnce(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, a := open(t, location), newAgent("", "r")
		a.catchUp(500)
		a.turn(s, "")
		wantExport(t, s, a)
		rows := count(t, s, "messages")
		if rows > 60 {
			t.Errorf("1,001 messages take %d rows", rows)
		}
		for i := range 20 {
			restarted := open(t, location)
			a.turn(restarted, "")
			wantExport(t, restarted, a)
			if grown := count(t, restarted, "messages") - rows; grown != 2*(i+1) {
				t.Fatalf("%d turns added %d rows", i+1, grown)
			}
			ok(t, restarted.Close())
		}
	})
}

func TestEveryBranchOfAPackedHistoryComesBack(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		replicas, a, random := []*Store{open(t, location), open(t, location)}, newAgent("", "r"), rand.New(rand.NewPCG(1, 2))
		kept := map[string]string{}
		for range 60 {
			switch n := len(a.req.Messages); random.IntN(3) {
			case 0:
				a.catchUp(random.IntN(60))
			case 1:
				a.req.Messages = slices.Clip(a.req.Messages[:n-random.IntN(n)/2])
			}
			s := replicas[random.IntN(2)]
			a.keep = random.IntN(2) == 0
			if id := a.turn(s, ""); a.keep {
				kept[id] = spelt(a.stored())
			}
			wantExport(t, s, a)
		}
		for id, want := range kept {
			got, err := replicas[0].Conversation(t.Context(), "", id)
			if ok(t, err); spelt(got.Messages) != want {
				t.Fatalf("got %s\nwant %s", spelt(got.Messages), want)
			}
		}
	})
}

func TestTheDeepestArgumentsComeBack(t *testing.T) {
	arguments := strings.Repeat(`{"a":`, rawjson.MaxDepth) + "1" + strings.Repeat("}", rawjson.MaxDepth)
	for _, turns := range []int{1, 20} { // in a row of their own, and in a packed one
		s, a := open(t, newLocation(t, "sqlite")), newAgent("", "r")
		call := llm.Block{Kind: llm.BlockCall, ID: "deep", Name: "read", Arguments: []byte(arguments)}
		a.req.Messages = append(a.req.Messages, llm.Message{Role: llm.Assistant, Blocks: []llm.Block{call}})
		a.catchUp(turns)
		a.turn(s, "")
		wantExport(t, s, a)
	}
}

// If this fails, the format has been changed, and users' histories can no longer be read.
func TestAStoredPackedRowIsRead(t *testing.T) {
	body, _ := hex.DecodeString("71e05b7b22726f6c65223a2275736572222c22626c6f636b73223a5b7b226b696e64223a22746578" +
		"74222c2274657874223a2248692e227d5d7d2cda3800005d")
	var got []llm.Message
	visit := func(v rawjson.Value) { got = append(got, readMessage(v)) }
	ok(t, messageRow{body: body, packed: true}.each(visit))
	if want := spelt([]llm.Message{llm.Say(llm.User, "Hi."), llm.Say(llm.User, "Hi.")}); spelt(got) != want {
		t.Errorf("got %s, want %s", spelt(got), want)
	}
	wantMessage(t, messageRow{body: body[:len(body)-1], packed: true}.each(visit), "cannot be read")
}
