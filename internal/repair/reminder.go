//nolint:misspell // the tables are in many languages
package repair

import (
	"strings"
	"sync"

	"tsugi/internal/llm"
)

// Reminder asks for a call that a reply announced. It leaves a way out, since a model that is only told to call a tool
// never stops calling.
func Reminder() Ask {
	return Ask{Words: "Your message ended without a tool call, so nothing was run. If you were about to use a tool, " +
		"make that call now. If you have finished, or are waiting for me, reply with the one word DONE."}
}

// A phrase that is missing from intentions costs a run that stops, as it would with no tsugi. One too many costs a request.
const (
	// intentions say that the speaker is about to act.
	intentions = `
let me, let's, i'll, i will, i'm going to, i am going to, i need to, we need to, hold on, one moment
確認します, 実行します, 修正します, 検索します, 読みます, 読み込みます, 調べます, てみます, ましょう
我来, 我先, 我将, 让我, 我现在, 겠습니다, 볼게요
voy a, vamos a, déjame, vou, je vais, ich werde, lass mich, fammi, vado a, сейчас, давайте, *смотрю, проверю, прочитаю`

	// conditions leave the next move to the user, or to another day.
	conditions = `
know, if you, once you, when you, after you, you'd, you would, your approval, your confirmation, your go ahead
wait, not, never, stop, leave, keep, remember, be
場合, れば, たら, ください, 如果, 确认后, 시면, si, wenn, falls, se, если`
)

var reminderCues = sync.OnceValues(func() (cues, cues) { return newCues(intentions), newCues(conditions) })

// Announces reports whether a reply with no call stops where its call should have come: its words lead up to one, or
// the call is in its reasoning.
func Announces(scene Scene, text, reasoning string) bool {
	text = strings.TrimSpace(text)
	if len(scene.Tools) == 0 || strings.HasSuffix(text, "?") || strings.HasSuffix(text, "？") {
		return false
	}
	if introduces(text) {
		return true
	}
	intends, defers := reminderCues()
	words := normal(lastSentence(text[max(0, len(text)-window):]))
	if intends.find(words) != "" && defers.find(words) == "" {
		return true
	}
	return reasoning != "" && Read(scene, reasoning, false).Verdict == Calls
}

// Allows reports whether structured calls that a reminder drew out would count as meant if they came as text. So none
// is made that the user has forbidden.
func Allows(scene Scene, calls []llm.Call) bool {
	verdict := Read(scene, enveloped(calls...), false).Verdict
	return verdict == Calls || verdict == Broken
}
