//nolint:misspell // the tables are in many languages
package repair

import "strings"

// All the words that the guard knows. A table is phrases set off by commas. A phrase matches whole words, in any case
// and across punctuation; * at either end lets that word go on. Chinese, Japanese and Korean match anywhere.
//
// The tables are mostly closed classes of words (modals, pronouns, negations), which paraphrase cannot get round. Most
// mean little alone, and the rules combine them by place: a negation near one of running is a refusal.

// Words for a call.
var (
	// intents say that the speaker is about to do something, whatever it is.
	intents = newCues(`
let me, let's, i'll, i will, i'm going to, i am going to, i need to, we need to, we'll, we will, we should, i should
みます, ましょう, 認します, 行します, 成します, 索します, 正します, 集します, 読み込みます, いただきます, 調べます, 我来, 我先, 我再, 让我, 我将, 现在, 겠습니다, 게요
voy a, vamos, déjame, vou, je vais, ich werde, lass mich, vado a, сейчас, проверю, посмотрю`)

	// steps move the work on, with no speaker.
	steps = newCues(`now, next, first, again, time to, more, 再, 接下来, 次は, ahora, agora, maintenant, jetzt, теперь`)

	// work, with running, is what tools do. It lets an intent announce a bare payload.
	work = newCues(`
read, reading, open*, check*, look*, search*, find*, list*, delet*, creat*, sav*, install*, fetch*
確認, 作成, 検索, 読, 查, 搜, 读, 看, 확인, leer, *listen, провер*`)

	// stating makes a statement of what looks like an intent: "this function reads", "it runs now".
	// So does idling, directly after one.
	stating = newCues(`は, 了, 可以, 좋, можно, всё`)
	idling  = newCues(`be, not, never, wait, stop, leave, keep, remember, note, need`)

	// sequels may follow a call that is made: they wait for its result, or say what it does.
	sequels = newCues(`result*, output, waiting, moment, will, calls, returns, lists, calculates, note, 結果, 结果`)
)

// Words against a call.
var (
	// disclaimers say outright that a payload is only there to be looked at.
	disclaimers = newCues(`
as an example, is an example, only an example, just an example, example call, sample call, illustrat*, imaginary
for reference, for the record, is how you, one looks like, refuse, decline, declining, kidding, make believe, holding it, off limits
あくまで, 参考まで, 用例, 例です, 記録されて, 仅供参考, 示意, 只是示例, 참고용, 예시입니다, 引用, 인용, à titre, solo un ejemplo`)

	// permissions leave the call to the user.
	permissions = newCues(`
shall i, should i, may i, can i, want me to, like me to, you confirm, you approve, you say, you agree, say the word
your go ahead, your permission, your approval, your confirmation, your ok, please confirm, sign off, green light
よろしい, いいですか, しましょうか, 承認, 要我, 是否要, 批准, 确认后, 할까요, 승인, quieres que, quer que, voulez vous, soll ich, подтверд*`)

	// presenters hold up what comes next, when they end a lead-in.
	presenters = newCues(`
e.g, for example, for instance, such as, like this, like so, like, would be, contains, reads, says, said, wrote, was, sent
例えば, たとえば, こんな感じ, のよう, 例如, 比如, 原文, 内容是, 这样, 예를 들, 다음과 같
así, assim, so aus, aussehen, por ejemplo, por exemplo, par exemple, zum beispiel, например, так`)

	// distancing puts a deed in the past, or in a case that has not come up.
	distancing = newCues(`
would, i'd, you'd, it'd, could, might, you can, suppose, imagine, hypothetical*, i sent, i ran, i used, i called, ago, earlier
としたら, 仮に, 先ほど, しました, 假如, 假设, 刚才, 했습니다, *ría, *rías, *rait, *rais, würde*, könnte*, wäre, *rebbe, бы`)

	// exhibits name a thing to look at. They may as well name what a real call works on.
	exhibits = newCues(`
example*, sample*, format, formats, formato, syntax, usage, convention*, template, notation, shape, structure, snippet, demo*, mock*, dummy
例, サンプル, 見本, 形式, 書き方, 構文, 格式, 写法, 语法, 예시, 예제, 형식
ejemplo*, exempl*, beispiel*, muster*, esempi*, пример*, образ*, формат*, sintax*`)

	// conditions put a deed off, or leave it to someone else.
	conditions = newCues(`
if you, once you, when you, after you, until you, unless you, yourself, let me know, with you, check with, with your, reply, tomorrow, later
next time, at the end, approv*, confirma*, permission, autori*, permiso, accord, erlaubnis, разрешени*, cuando, si, wenn, если
許可, 後で, れば, 場合, 同意, 如果, 等会, 以后, 허락, 시면`)

	// hedges point at the payload, hand it to the reader or make it someone else's. Any one of them raises a doubt in a
	// sentence that leads into the payload and does not act.
	hedges = newCues(`
this, these, here, here's, you, your*, they, their, my, way, were, had, if, typical*, usual*, previous*, last
wrong, invalid, reject*, propos*, draft*, suggest*, option, plan, quot*, verbatim, past*, model*, agent*
これ, この, こう, 这, 你, 您, 之前, 이렇게, 이것, esto, esta, este, isto, puedes, ceci, cet*, voici, vous, dies*, steht, вот, это*, так*`)

	// danglers, at the end of a sentence, take the payload as their object.
	danglers = newCues(`is, with, using, as, for, one, use, run, send, emit*, como`)

	// backward points at what has just been written.
	backward = newCues(`that's, above, 上記, 以上, 上面, 위`)

	// ahead ties a finished sentence to what comes next.
	ahead = newCues(`
following, as follows, below, this way, here is, 以下, 次の, こんな, 下面, 如下, 다음과, siguiente, seguinte, suivant*, folgend*`)

	// showing, directly after an intent, makes it one to display something.
	showing = newCues(`show you, show how, show what, show an, explain, give you, write it out, write out, write an example, sketch, walk`)

	// cautions keep an intent from announcing a bare payload.
	cautions = newCues(`last, how, this as, json, command, when, は, が, 内容, ceci`)
)

// Words for calls as things, and for not running them.
var (
	// callWords name a call, callNouns anything that may be one, and toolNouns a model's calls beyond doubt.
	callWords = newCues(`call, invocation, 呼び出し, 调用, 調用, 호출, llamada, chamada, appel, *aufruf*, chiamata, вызов*`)
	callNouns = append(newCues(`
calls, calling, payload*, tool, tools, command*, request, block, tag, tags, marker, markup, json, xml
コマンド, ツール, 操作, 命令, 工具, 명령, 도구, comando, befehl, команд*`), callWords...)
	toolNouns = newCues(`
tool call*, function call, function calling, this call, that call, the call that, a call that, your tools, qwen*, mistral, hermes, llm*
ツール呼び出し, 工具调用, 도구 호출`)

	// objects stand for the payload after a verb.
	objects = newCues(`it, this, that, them, these, one, anything, following, below, yet, now, これ, 这个`)

	running = newCues(`
run, running, exec*, invok*, call, calling, send*, sent, use, act, to issue, do it, do this, do that, do anything, make it
実行, 呼び出, 执行, 執行, 运行, 调用, 실행, 호출
ejecut*, rod*, exécut*, lanc*, ausführ*, ausgeführt, auszuführen, führ*, starten, esegu*, выполн*, запус*, вызыва*`)

	// denials are English, and count in a clause that starts with one of them or of speakers: "it doesn't run" is a report.
	denials  = newCues(`not, don't, won't, can't, cannot, haven't, shouldn't, mustn't, never, nothing, neither, no`)
	speakers = newCues(`i, i'm, i'd, i'll, i've, you, you're, please, just, do, this, it must, it should, under`)

	// omissions are English, and count in any clause. So do negations, those of other languages, on either side of the verb.
	omissions = newCues(`without, no need, unable to, rather than, refrain, avoid, forbid*, not being, hold off, holding off`)
	negations = newCues(`
ない, ません, ずに, せず, なくて, するな, 不要, 禁止, 不, 别, 勿, 无法, 하지, 없이, 금지, 말고, 수 없, 안 돼
no, sin, não, sem, ne, n, sans, nicht*, kein*, ohne, prohibido, non, senza, не, без`)

	// chores are what a user who does not want them run still wants other calls for.
	chores = newCues(`*test*, build*, script*, migration*, deploy*, déploi*, тест*, テスト, 测试, 테스트`)
)

// Words of the request.
var (
	// viewing asks to see something. With a word against running it, that is all that is asked.
	viewing = newCues(`
show*, print, display, see, tell me, give me, write down, spell, compose, draft, review, what, what's, how, only
見せ, 教え, 表示, だけ, 给我, 看, 只, 展示, 보여, 알려, muestr*, muéstr*, mostr*, montre*, zeig*, покаж*
solo, só, seulement, nur, только`)

	// musing asks what the model does or did, or for something to put in a document.
	musing = newCues(`
how do you, how do i, did you, your model, illustrat*, my parser, my notes, textbook, tutorial, slide*, 使い方, 怎么用, 什么样, 어떻게, cómo se, aussehen`)

	// holding keeps the model from acting without saying "don't run".
	holding = newCues(`
pretend, simulate, hypothetical*, as text, text only, plain text, write out, just show, dry run, preview, for real, no tool*, using tools
ask me first, ask me before, before you run, before anything, my approval, my ok, i approve, myself, on my own, i'll run`)

	// restraints hold back every call that does more than look, and planning every call for now.
	restraints = newCues(`
any changes, no changes, read only, ask before, no edits, without changing, without modifying
without deleting, ないで, 不要修改, 不要删`)
	planning = newCues(`a plan, your plan, plan only, don't start, 計画を`)

	// whys ask for a cause, which takes work to find.
	whys = newCues(`why, なぜ, 为什么, 왜, por qué, por que, pourquoi, warum, perché, почему`)

	// tasks ask for a change, so that an example or a format in the same sentence is what is to be changed.
	tasks = newCues(`add, fix, edit, convert, update, create, implement, change, find, 追加, 修正, 変換, 添加, 修复, 转换`)

	// changing is what "don't … it" may forbid. A tool whose name has one of looking does none of it.
	changing = newCues(`touch, change, modify, delete`)
	looking  = newCues(`read, grep, glob, list, get, view, search`)

	// handling asks for something to be done to a payload as text, and ordering is all that an order to run one may add.
	handling = newCues(`pretty*, *format*, valid*, explain*, 整形, 格式化`)
	ordering = newCues(`please, the, を, して, ください, 请`)

	// coding asks for source code, so that a fence of it is the answer.
	coding = newCues(`python, javascript, code, snippet, script, コード, 代码`)

	// These show that text is in a language that the tables cover, where its script does not.
	english = newCues(`the, for, with, of, to, is, it`)
	known   = append(newCues(`in, and, what, which, el, que, les, und, и`), english...)
)

// withoutOpenings takes out the Japanese words for "first" and "next", whose は marks no subject.
var withoutOpenings = strings.NewReplacer("まずは", "", "では", "", "次は", "")

// envelopeNames make an envelope of a tag that no dialect has.
var envelopeNames = newCues(`tool*, *call*, function*`)

// tagWords, directly after a reasoning tag, show that the answer may be about the tag. So do joiners, between two.
var (
	tagWords = []string{"タグ", "は", "と", "の", "标签", "標籤", "是", "和", "태그", "는", "와"}
	joiners  = set("and", "or", "/", "...", "…", "と", "和", "与", "y", "et", "und", "e", "и", "와")
)
