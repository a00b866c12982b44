package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
	"tsugi/internal/run"
)

// RecordResults records what a request's history shows: the results of effects, and the end of a turn.
func (s *Store) RecordResults(ctx context.Context, step effect.Step) error {
	return s.note(ctx, step, func(ledger *effect.Ledger) { ledger.Observe(step) })
}

// RecordAnswer records a reply without a call, before the client sees it.
func (s *Store) RecordAnswer(ctx context.Context, step effect.Step, text string, refusal bool) error {
	if !run.EndsByAnswer(step.Run, step.Request) {
		return nil
	}
	return s.note(ctx, step, func(ledger *effect.Ledger) {
		ledger.Observe(step)
		ledger.Answer(step, text, refusal)
	})
}

// note applies a change that most requests turn out not to need, so it first tries it on a copy read without a lock.
func (s *Store) note(ctx context.Context, step effect.Step, change func(*effect.Ledger)) error {
	if len(step.Rules) == 0 {
		return nil
	}
	// A client that hangs up may never send these results again, and may be given this answer when it retries.
	ctx = context.WithoutCancel(ctx)
	look, cancel := s.db.brief(ctx)
	defer cancel()
	page, err := s.locate(look, step)
	if err == nil {
		err = page.load(look, s.db, nil)
	}
	if err != nil {
		return s.db.explain(err)
	}
	outcomes := page.Outcomes(step)
	page.Settle(s.unwritten.of(page.ledgerID))
	if change(&page.Ledger); len(page.changes()) == 0 {
		return nil
	}
	if err = s.amend(ctx, page, write{patience: s.db.spare()}, nil, change); err != nil {
		s.unwritten.add(page.ledgerID, outcomes)
	}
	return err
}

// ReleaseEffects claims the effects among a reply's calls, atomically and durably. told holds the Effect of each call that
// was withheld earlier in this request. If it fails, none of the calls may go out.
func (s *Store) ReleaseEffects(ctx context.Context, step effect.Step, calls []llm.Call, told []string) (effect.Release, error) {
	release := effect.Release{Calls: calls}
	identities := effect.Identities(step.Rules, calls)
	if len(identities) == 0 {
		return release, nil
	}
	look, cancel := s.db.brief(ctx)
	defer cancel()
	page, err := s.locate(look, step)
	if err != nil {
		return effect.Release{}, s.db.explain(err)
	}
	err = s.amend(ctx, page, write{patience: patience, durable: true}, identities, func(ledger *effect.Ledger) {
		release = ledger.Release(step, calls, told, rand.Text(), time.Now().UTC())
	})
	if err != nil {
		return effect.Release{}, err
	}
	return release, nil
}

func (s *Store) amend(ctx context.Context, p *page, w write, identities []string, change func(*effect.Ledger)) error {
	w.lock = "ledger/" + p.caller + "/" + p.root
	outcomes := s.unwritten.of(p.ledgerID)
	err := s.db.update(ctx, w, func(t *tx) error {
		if err := p.load(ctx, t, identities); err != nil {
			return err
		}
		p.Settle(outcomes)
		change(&p.Ledger)
		for _, c := range p.changes() {
			if err := t.exec(c.query, c.args...); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.unwritten.remove(p.ledgerID, outcomes)
	}
	return err
}

// A page is a root run's ledger as it was read, and as it is now.
type page struct {
	effect.Ledger
	ledgerID
	link *statement        // for a subagent that is not yet tied to its parent
	read map[string][]byte // each effect by its ID, and the turn under ""
}

type statement struct {
	query string
	args  []any
}

// locate finds the step's root. Some clients name only a subagent's parent, which may be a subagent too.
func (s *Store) locate(ctx context.Context, step effect.Step) (*page, error) {
	p := &page{ledgerID: ledgerID{text(step.Run.Caller), text(step.Run.ID)}}
	if step.Run.Root == "" || step.Run.Root == step.Run.ID {
		return p, nil
	}
	const query = `SELECT parent FROM ledgers WHERE caller = $1 AND run = $2 AND parent <> ''`
	visited, parent := []string{p.root}, text(step.Run.Root)
	linked, err := ask(ctx, s.db, query, p.caller, p.root).find(new(string))
	if !linked {
		p.link = &statement{`INSERT INTO ledgers (caller, run, parent, updated) VALUES ($1, $2, $3, $4)
			ON CONFLICT (caller, run) DO UPDATE SET parent = excluded.parent`,
			[]any{p.caller, p.root, parent, time.Now().UnixMicro()}}
	}
	const deepest = 32
	for more := true; more && err == nil && !slices.Contains(visited, parent) && len(visited) <= deepest; {
		p.root, visited = parent, append(visited, parent)
		more, err = ask(ctx, s.db, query, p.caller, p.root).find(&parent)
	}
	return p, err
}

// load reads the turn, the effects that have not ended, and the ended ones of those identities.
func (p *page) load(ctx context.Context, q querier, identities []string) error {
	p.Ledger, p.read = effect.Ledger{}, map[string][]byte{}
	var body, content []byte
	_, err := ask(ctx, q, `SELECT turn FROM ledgers WHERE caller = $1 AND run = $2`, p.caller, p.root).find(&body)
	if err == nil && body != nil {
		err = json.Unmarshal(body, &p.Turn)
	}
	p.read[""] = encode(p.Turn)
	add := func() error {
		e, err := decodeEffect(body, content)
		if err == nil && p.read[e.ID] == nil {
			p.Effects, p.read[e.ID] = append(p.Effects, e), encode(e)
		}
		return err
	}
	const effects = `SELECT body, content FROM effects WHERE caller = $1 AND root = $2 AND `
	if err == nil {
		err = ask(ctx, q, effects+`NOT ended`, p.caller, p.root).each(add, &body, &content)
	}
	for i := 0; i < len(identities) && err == nil; i++ {
		err = ask(ctx, q, effects+`ended AND identity = $3`, p.caller, p.root, identities[i]).each(add, &body, &content)
	}
	return err
}

// changes returns the statements that would store the page.
func (p *page) changes() (statements []statement) {
	for _, e := range p.Effects {
		if !bytes.Equal(encode(e), p.read[e.ID]) {
			bare := *e
			bare.Content = effect.Content{}
			statements = append(statements, statement{`INSERT INTO effects (caller, root, id, identity, ended, body, content)
				VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (caller, root, id)
				DO UPDATE SET ended = excluded.ended, body = excluded.body, content = excluded.content`,
				[]any{p.caller, p.root, e.ID, e.Identity, e.Ended, encode(bare), encode(e.Content)}})
		}
	}
	if turn := encode(p.Turn); len(statements) > 0 || !bytes.Equal(turn, p.read[""]) {
		statements = append(statements, statement{`INSERT INTO ledgers (caller, run, parent, updated, turn)
			VALUES ($1, $2, '', $3, $4)
			ON CONFLICT (caller, run) DO UPDATE SET updated = excluded.updated, turn = excluded.turn`,
			[]any{p.caller, p.root, time.Now().UnixMicro(), turn}})
	}
	if p.link != nil {
		statements = append(statements, *p.link)
	}
	return statements
}

func decodeEffect(body, content []byte) (*effect.Effect, error) {
	e := new(effect.Effect)
	if err := json.Unmarshal(body, e); err != nil || content == nil {
		return e, err
	}
	return e, json.Unmarshal(content, &e.Content)
}
