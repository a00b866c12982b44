package relay

import (
	"bytes"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/repair"
	"tsugi/internal/store"
	"tsugi/internal/wire"
)

// A reply is what the client is still to get of a message: all that has not been streamed, and the calls.
type reply struct {
	model  string
	head   wire.Head
	path   string
	events []llm.Event
	end    llm.Event

	repair     *store.Repair
	effects    []string // the tools of the effects among its calls
	keyless    bool     // one of those would happen again if it were sent again
	refusal    bool     // it is tsugi's own, in place of withheld calls
	lastResort bool
}

// newReply makes a reply of a result's response.
func (r *result) newReply(path string, text prose, calls []llm.Call) *reply {
	for i, call := range calls {
		if bytes.ContainsAny(call.Arguments, "\r\n") { // which an event's data cannot hold
			arguments, _ := rawjson.Parse(call.Arguments) // they have been checked whole
			calls[i].Arguments = new(rawjson.Writer).Compact(arguments).B
		}
	}
	end := r.response.end
	end.End = new(*end.End)
	end.End.Calls = calls
	return &reply{model: r.Model.Name, head: r.response.head, path: path, events: text.events, end: end}
}

// repaired makes a reply of the calls that were found in a response's text.
func (r *result) repaired(found repair.Result) *reply {
	calls := slices.Clone(found.Calls)
	for i := range calls {
		calls[i].ID, calls[i].Name = wire.NewCallID(), r.response.prompt.ClientName(calls[i].Name)
	}
	reply := r.newReply(PathRepaired, r.response.prose.ending(found.Prose), calls)
	reply.repair = store.NewRepair(found.Source, calls)
	return reply
}
