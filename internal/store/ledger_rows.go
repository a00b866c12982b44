package store

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"tsugi/internal/effect"
	"tsugi/internal/llm"
)

// anyCall stands in the column `awaited` of an effect that no one id can find: it waits for several calls, or it is from a
// store of format 1 and so is missing from its ledger's summary.
const anyCall = "*"

// A storedLedger is as much of a root run's ledger as one request touches: as it was read, and as it is now.
type storedLedger struct {
	effect.Ledger
	runID
	among      string
	req        *effect.Request // nil for results that have waited in memory
	calls      []llm.Call      // of the reply that is to be released
	identities []string        // of their effects

	readHead    []byte
	readEffects map[string]effectRow
}

// An effectRow is an effect as it is stored.
type effectRow struct {
	body    string
	content effect.Content
}

func rowOf(e *effect.Effect) effectRow {
	bare := *e
	bare.Content = effect.Content{}
	return effectRow{string(encode(bare)), e.Content}
}

func (s *Store) ledgerOf(req effect.Request, calls []llm.Call) *storedLedger {
	return &storedLedger{
		runID: runID{safeName(req.Run.Caller), safeName(req.Run.Root)},
		among: s.db.among, req: &req, calls: calls, identities: req.Identities(calls),
	}
}

// load reads what effect.Ledger needs for the request, and for some results that have waited.
func (l *storedLedger) load(ctx context.Context, q querier, pending []effect.Result) error {
	found, awaiting, err := l.loadHead(ctx, q)
	read := func(content, condition string, args ...any) {
		if found && err == nil {
			err = eachEffect(ctx, q, l.add, content, condition, append([]any{l.caller, l.id}, args...)...)
		}
	}
	if awaiting {
		read(withContent, `AND NOT ended AND awaited`+l.among, l.callIDs(pending))
	}
	if l.identities != nil {
		read(withContent, `AND identity`+l.among, string(encode(l.identities)))
		// As two ranges, so that the index skips the effects from under these rules.
		rules := l.req.RulesID()
		read(withContent, `AND NOT ended AND rules < $3`, rules)
		read(withContent, `AND NOT ended AND rules > $3`, rules)
	}
	if l.req != nil && l.TouchesAll(*l.req) {
		read(noContent, `AND NOT ended`)
	}
	return err
}

// loadHead reads the ledger's own row. awaiting reports whether a lookup by the ids of calls could find anything.
func (l *storedLedger) loadHead(ctx context.Context, q querier) (found, awaiting bool, err error) {
	l.Ledger, l.readEffects = effect.Ledger{}, map[string]effectRow{}
	var turn, summary []byte
	found, err = q.query(ctx, `SELECT turn, summary,
		EXISTS (SELECT 1 FROM effects WHERE caller = $1 AND root = $2 AND NOT ended AND awaited > '')
		FROM ledgers WHERE caller = $1 AND run = $2`, l.caller, l.id).find(&turn, &summary, &awaiting)
	if err == nil && turn != nil {
		err = json.Unmarshal(turn, &l.Turn)
	}
	if err == nil && summary != nil {
		err = json.Unmarshal(summary, &l.Summary)
	}
	l.readHead = l.head()
	return found, awaiting, err
}

func (l *storedLedger) head() []byte { return append(encode(l.Turn), encode(l.Summary)...) }

// callIDs returns, as JSON, the id of each call that an effect may be waiting for.
func (l *storedLedger) callIDs(pending []effect.Result) string {
	ids := []string{anyCall}
	if l.req != nil {
		ids = append(ids, l.req.ResultIDs()...)
	}
	for _, result := range pending {
		ids = append(ids, result.Call)
	}
	for _, call := range l.calls {
		ids = append(ids, call.ID)
	}
	for i, id := range ids {
		ids[i] = safeName(id)
	}
	return string(encode(slices.DeleteFunc(ids, func(id string) bool { return id == "" })))
}

// loadAll reads every effect.
func (l *storedLedger) loadAll(ctx context.Context, q querier) error {
	if _, _, err := l.loadHead(ctx, q); err != nil {
		return err
	}
	return eachEffect(ctx, q, l.add, withContent, "", l.caller, l.id)
}

func (l *storedLedger) add(e *effect.Effect) {
	if _, known := l.readEffects[e.ID]; !known {
		l.Effects, l.readEffects[e.ID] = append(l.Effects, e), rowOf(e)
	}
}

// What eachEffect reads for an effect's content, which is most of its size.
const (
	withContent = "content"
	noContent   = "NULL"
)

// eachEffect visits those effects of a caller ($1) and a root ($2) that meet a further condition.
func eachEffect(ctx context.Context, q querier, visit func(*effect.Effect), column, condition string, args ...any) error {
	var body, content []byte
	query := `SELECT body, ` + column + ` FROM effects WHERE caller = $1 AND root = $2 ` + condition
	return q.query(ctx, query, args...).each(func() error {
		e := new(effect.Effect)
		err := json.Unmarshal(body, e)
		if err == nil && content != nil {
			err = json.Unmarshal(content, &e.Content)
		}
		visit(e)
		return err
	}, &body, &content)
}

func (l *storedLedger) effectChanged(e *effect.Effect) bool { return rowOf(e) != l.readEffects[e.ID] }

// changed reports whether save would write anything.
func (l *storedLedger) changed() bool {
	return !bytes.Equal(l.head(), l.readHead) || slices.ContainsFunc(l.Effects, l.effectChanged)
}

func (l *storedLedger) save(t *tx) {
	if !l.changed() {
		return
	}
	for _, e := range l.Effects {
		row, read := rowOf(e), l.readEffects[e.ID]
		if row == read {
			continue
		}
		var content []byte
		if row.content != read.content { // or else it may not have been read
			content = encode(row.content)
		}
		t.exec(`INSERT INTO effects (caller, root, id, identity, ended, awaited, rules, body, content)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (caller, root, id) DO UPDATE SET
			identity = excluded.identity, ended = excluded.ended, awaited = excluded.awaited, rules = excluded.rules,
			body = excluded.body, content = COALESCE(excluded.content, effects.content)`,
			l.caller, l.id, e.ID, e.Identity, e.Ended, awaitedColumn(e), e.Indexed, []byte(row.body), blob(content))
	}
	t.exec(`INSERT INTO ledgers (caller, run, parent, updated, turn, summary) VALUES ($1, $2, '', $3, $4, $5)
		ON CONFLICT (caller, run) DO UPDATE SET updated = excluded.updated, turn = excluded.turn, summary = excluded.summary`,
		l.caller, l.id, time.Now().UnixMicro(), encode(l.Turn), encode(l.Summary))
}

func awaitedColumn(e *effect.Effect) string {
	switch {
	case len(e.Awaited) > 1 || e.Rules == "":
		return anyCall
	case len(e.Awaited) == 1:
		return safeName(e.Awaited[0])
	}
	return ""
}
