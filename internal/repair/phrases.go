//nolint:misspell // the tables are in many languages
package repair

// All the words that the guard knows. A table is phrases set off by commas. A phrase matches whole words, in any case
// and across punctuation; * at either end lets that word go on. Chinese, Japanese and Korean match anywhere.
//
// Most tables mean little alone. The rules combine them, by place and by clause, so that a few words cover many
// phrasings: any of negations before any of running is a refusal.

// Words for a call.
var (
	// intents say that the speaker is about to do something, whatever it is.
	intents = newCues(`
let me, let's, i'll, i will, i'm going to, i need to, we need to, we'll, we will, we should, i should, i'd like to
みます, ましょう, 認します, 行します, 索します, 成します, 読み, 我来, 我先, 让我, 我将, 现在, 겠습니다, 게요
voy a, vamos, déjame, vou, je vais, ich werde, lass mich, ich prüfe, ich lese, vado a, controllo, сейчас, проверю`)

	// work is what tools do. A bare payload at the start of a turn needs one of these, or a word of the call itself.
	work = newCues(`
run*, execut*, read, reading, open*, check*, look*, search*, find*, list*, fetch*, delet*, remov*, creat*, sav*, install*, use
確認, 作成, 実行, 検索, 読, 調べ, 运行, 执行, 查, 读, 搜, 看, 확인, 실행, 읽
ejecut*, leer, ler, busc*, revis*, verifi*, lire, lanc*, *listen, prüf*, les*, legg*, controll*, провер*`)

	// steps start a sentence that moves the work on.
	steps = newCues(`now, next, first, then, time to, one more, trying, step`)

	// handovers give a call as the answer to a task.
	handovers = newCues(`here is the, here are the, here's the`)

	// sequels may follow a call that is made: they wait for its result, or say what it does.
	sequels = newCues(`
result*, output, moment, waiting, will, calls, calculates, returns, lists, note, function
結果, お待ち, 结果, 稍, 결과`)
)

// Words against a call, in the reply.
var (
	// disclaimers say outright that a payload is only there to be looked at.
	disclaimers = newCues(`
an illustration, only an example, just an example, example only, is an example, here's an example, as an example, example call
sample call, for illustration, to illustrate, illustrative, purely hypothetical, imaginary, for reference, is how you
what one looks like, i refuse, je refuse, decline, holding it, hold off, kidding, make believe, dry run
あくまで, 参考まで, 例です, 用例, 記録されて, 仅供参考, 示意, 只是示例, 예시입니다, 참고용
solo un ejemplo, apenas um exemplo, à titre, nur ein beispiel, solo un esempio, лишь пример`)

	// permissions leave the call to the user.
	permissions = newCues(`
shall i, should i, may i, want me to, like me to, you confirm, you approve, you say, you agree, your approval, your confirmation
your go ahead, your permission, your ok, say the word, please confirm, green light, sign off, if i should, ok if i, whether to
よろしい, いいですか, しましょうか, 承認, 要我, 是否继续, 是否要, 确认后, 批准, 할까요, 될까요, 승인
quieres que, confirmes, apruebes, quer que, voulez vous, veux tu, dois je, soll ich, darf ich, vuoi che, подтверд*`)

	// presenters point at what comes next when they end a lead-in.
	presenters = newCues(`
for example, for instance, e.g, such as, like this, like so, look like, looks like, looked like, something like, would be
contains, reads, says, said, wrote, was, sent, logged, emits, emitted, writes, as
例えば, たとえば, こんな感じ, 比如, 例如, 原文, 内容是, 这样, 예를 들
por ejemplo, por exemplo, par exemple, zum beispiel, so aus, ad esempio, например, так, así, assim, ceci, così`)

	// distancing makes the call somebody else's, or puts it in the past or in a case that has not come up.
	distancing = newCues(`
i would, i'd, you would, you'd, you can, you could, one could, one might, i sent, i ran, i called, i used, suppose, imagine
のよう, としたら, 仮に, 先ほど, 假如, 假设, 刚才, 다음과 같, sería, seria, serait, ressembl*, würde*, könnte, sarebbe, выгляд*`)

	// exhibits name a thing to look at. They may as well name what a real call works on.
	exhibits = newCues(`
example*, sample*, format, formats, syntax, usage, convention*, notation, template, shape, illustration, demo*, fixture, transcript
例, サンプル, 形式, 書式, 構文, 書き方, 格式, 语法, 写法, 예시, 예제, 형식
ejemplo*, exempl*, beispiel*, esempi*, пример*, formato, формат*, sintax*, syntaxe, voorbeeld*, przykład*, örne*, contoh*`)

	// hedges raise a doubt where the talk is of a call, or where there is little else.
	hedges = newCues(`
would, it'd, typical*, usual*, normally, earlier, previous*, ago, last time, last week, yesterday, reject*, wrong, invalid
malformed, propos*, draft*, suggest*, paste, copy, quot*, verbatim, wire, dummy, mock*, pretend*, hypothetical*, fake, model*, option
しました, 場合, 通常, 之前, 했습니다, *ría, *rías, *rait, *rebbe, бы`)

	// approvals raise a doubt in a short lead-in, even one that acts.
	approvals = newCues(`approv*, confirmation, consent, let me know, 許可, 同意, permiso, permissão, erlaubnis, разрешени*`)

	// thanks start a sentence about an approval that has been given.
	thanks = newCues(`thank*, since, now that`)

	// delays put a call off.
	delays = newCues(`
tomorrow, later, next time, next week, at the end, once you, when you, after you, until you, if you, check with
後で, 明日, 如果, 稍后, 以后, 等会, 나중에, cuando, mañana, depois, demain, später, domani, позже`)

	// provisos start a sentence that leaves its deed to someone else's word.
	provisos = newCues(`if, once, when, with your, reply, say, as soon as, pending`)

	// danglers, at the end of a sentence, take the payload as their object.
	danglers = newCues(`with, using, for, is, be, emit, send, run, use, como`)

	// gestures point at the payload, or hand it to the reader.
	gestures = newCues(`this, here's, here is, you, your*, before i, 这, 이렇게, esto, esta, isto, voici, ecco, questo, вот, folgend*`)

	// showing, directly after an intent, makes it one to display something.
	showing = newCues(`
show you, show how, show what, show an, explain, illustrate, demonstrate how, quote, give you, sketch, spell, write out
write it out, write an example`)

	// roleLabels start a line of a dialogue.
	roleLabels = newCues(`assistant, bot, ai`)

	// cautions keep a lead-in from announcing a bare payload.
	cautions = newCues(`not, never, when, once, last, how, this, json, command, は, が, 内容, ceci, esto`)
	openings = newCues(`まずは, では, this file`) // which only look like them

	// staging sets a scene, in which the speaker may be someone else.
	staging = newCues(`pretend*, imagin*, story, theat*, scenario`)
)

// Words for calls as things, and for not running them.
var (
	// callNouns speak of a call as a thing, and toolNouns of a model's calls beyond doubt.
	callNouns = newCues(`
call, calls, payload*, invocation, command, tool, tools, tags, closing tag, opening tag, marker*, markup, envelope
呼び出し, コマンド, ツール, 调用, 調用, 命令, 工具, 호출, 명령, 도구
llamada, chamada, appel, *aufruf*, chiamata, вызов*, comando, commande, befehl, команд*`)
	toolNouns = newCues(`
tool call*, function call*, this call, that call, the call that, the call you, a call that, your tools, tool use
qwen*, hermes, mistral, llama, glm, deepseek, llm*, ツール呼び出し, 工具调用`)

	notations = newCues(`json, xml`)

	// envelopeNames make an envelope of a tag that no dialect has.
	envelopeNames = newCues(`tool*, *call*, function*`)

	// pointers stand for the payload.
	pointers = newCues(`it, this, that, them, these, one, anything, following, below, above, yet, now, これ, 这个`)

	// ahead ties a finished sentence to what comes next.
	ahead = newCues(`the following, as follows, below, this way, here is, here's, 以下, 次の, こんな, 下面, 다음`)

	running = newCues(`
run, running, execut*, invok*, call, calling, send, sending, sent, issue, perform*, act, do it, do this, do anything, use
実行, 呼び出, 执行, 執行, 运行, 運行, 调用, 調用, 실행, 호출
ejecut*, rode, rodar, exécut*, lanc*, ausführ*, ausgeführt, auszuführen, führ*, esegu*, выполн*, запус*, вызыва*`)

	// negations are English. They count in a clause that starts with one of them or with one of speakers.
	negations = newCues(`not, don't, won't, can't, cannot, haven't, didn't, mustn't, shouldn't, never, nothing, neither, refrain, under no`)
	speakers  = newCues(`i, i'm, i'll, i've, i'd, you, please, just, do, this is, this will, this call, it must, it should`)

	// omissions are English, and count in any clause.
	omissions = newCues(`without, no need, unable to, forbid*`)

	// Those of other languages: the first before a verb, the second directly after it.
	earlyNegations = newCues(`no, sin, não, sem, ne, n, pas, sans, nicht*, ohne, non, senza, не, без, 不, 别, 別, 勿, 没有, 无法, 无需`)
	lateNegations  = newCues(`
nothing, しない, はしない, さない, せず, はせず, さず, しません, はしません, していません, できません, しなくて, するな, は不要, 禁止
하지, 은 하지, 없이, 할 수 없, nicht*`)

	// chores are what a user who does not want them run still wants other calls for.
	chores = newCues(`*test*, build*, script*, prueba*, тест*, テスト, 测试, 테스트`)
)

// Words of the request.
var (
	// viewing asks to see something. With a word against running it, that is all that is asked.
	viewing = newCues(`
show*, print, display, tell me, give me, write out, write down, what, how, see, only
見せ, 教え, 表示, だけ, 看, 展示, 显示, 只, 보여, muestr*, muéstr*, mostr*, montre*, zeig*, покаж*`)

	// musing asks what the model would do or did, or for something to put in a document.
	musing = newCues(`
how would you, what would you, how do you, how do i, did you, look like, looks like, my notes, my parser, textbook, slide*
tutorial, blog, 使い方, 怎么用, 什么样, 어떻게, cómo se, como seria, aussehen, aussähe`)

	// holding keeps the model from acting without saying "don't run".
	holding = newCues(`
pretend, simulate, as text, text only, write out, just show, only show, just print, dry run, preview, ask me first, ask me before
my approval, i approve, i confirm, myself, on my own, i'll run, no tools, go through with`)

	// inquiring, like a question mark, asks for words.
	inquiring = newCues(`explain, describe, summar*, recap, teach, tell me`)

	// conditionals, before one of running, ask what the model would do.
	conditionals = newCues(`would you, you would, you'd`)

	// tasks ask for a change, so that an example or a format in the same sentence is what is to be changed.
	tasks = newCues(`add, fix, convert, update, change, create, implement, document, 追加, 修正, 変換, 添加, 修复, 转换`)

	// orders start a clause that forbids something.
	orders = newCues(`don't, do not, never`)

	// changing is what "don't … it" may forbid. A tool whose name has one of looking does none of it.
	changing = newCues(`touch, change, modify, delete, remove, apply`)
	looking  = newCues(`read, grep, glob, search, list, get, view`)

	// handling asks for something to be done to a payload as text, and ordering is all that an order to run one may add.
	handling = newCues(`pretty*, *format*, valid*, translat*, repeat, explain*, 整形, 説明, 格式化, 解释`)
	ordering = newCues(`please, the, exactly, を, して, ください, 请`)

	// coding asks for source code, so that a fence of it is the answer.
	coding = newCues(`python, javascript, code, snippet, script, one liner, コード, 代码, código`)

	// These show that text is in a language that the tables cover, where its script does not.
	english = newCues(`the, and, for, with, what, of, to, is, it`)
	known   = append(newCues(`in, el, que, les, und, il, и, в`), english...)
)

// tagWords, directly after a reasoning tag, show that the answer may be about the tag. So do joiners, between two.
var (
	tagWords = []string{"タグ", "は", "と", "の", "标签", "標籤", "是", "和", "태그", "는", "와"}
	joiners  = set("and", "or", "/", "...", "…", "と", "和", "与", "y", "et", "und", "e", "и", "와")
)
