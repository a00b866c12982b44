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
みます, ましょう, 認します, 行します, 成します, 読み, 我来, 我先, 让我, 现在, 겠습니다, 索します, 我将, 게요
voy a, vou, je vais, ich werde, сейчас, vamos, déjame, lass mich, проверю`)

	// work, with running, is what tools do. A bare payload at the start of a turn needs one of these, or a word
	// of the call itself.
	work = newCues(`
read, reading, open*, check*, look*, search*, find*, list*, delet*, creat*, install*, fetch*, remov*, sav*
確認, 作成, 読, 查, 读, 看, 확인, 検索, 搜
leer, *listen, провер*, busc*, revis*, verifi*, lire`)

	// steps start a sentence that moves the work on.
	steps = newCues(`now, next, first, time to`)

	// handovers give a call as the answer to a task.
	handovers = newCues(`here is the, here are the, here's the`)

	// sequels may follow a call that is made: they wait for its result, or say what it does.
	sequels = newCues(`
result*, output, waiting, will, calls, returns, lists, note, function, calculates, moment, 結果, 结果, お待ち, 稍`)
)

// Words against a call, in the reply.
var (
	// disclaimers say outright that a payload is only there to be looked at.
	disclaimers = newCues(`
as an example, is an example, only an example, just an example, example call, sample call, illustrati*
to illustrate, one looks like, imaginary, for reference, is how you, i refuse, kidding, make believe, holding it
あくまで, 参考まで, 用例, 例です, 記録されて, 仅供参考, 示意, 只是示例, 참고용, 예시입니다, à titre, je refuse`)

	// permissions leave the call to the user.
	permissions = newCues(`
shall i, should i, want me to, like me to, you confirm, you approve, you say, with you first, your go ahead
your permission, please confirm, sign off, ok if i, whether to, may i, your approval, your confirmation
say the word
よろしい, 承認, 要我, 是否要, 批准, 할까요, 승인, しましょうか, いいですか, 确认后
quieres que, apruebes, quer que, voulez vous, soll ich, vuoi che, подтверд*`)

	// presenters point at what comes next when they end a lead-in.
	presenters = newCues(`
e.g, like this, like so, look like, looks like, would be, for example, for instance, such as, something like
contains, reads, says, said, wrote, writes, emits, was, sent, as
例えば, 例如, こんな感じ, 比如, 原文, 内容是, 这样, 예를 들
así, assim, so aus, por ejemplo, par exemple, zum beispiel, например`)

	// distancing makes the call somebody else's, or puts it in the past or in a case that has not come up.
	distancing = newCues(`
i would, i'd, you would, you'd, you can, you could, i sent, i ran, i used, suppose, might, one could, i called
のよう, としたら, 先ほど, 假如, 刚才, 다음과 같, 仮に, 假设
ressembl*, würde*, könnte, выгляд*`)

	// exhibits name a thing to look at. They may as well name what a real call works on.
	exhibits = newCues(`
example*, sample*, format, syntax, usage, convention*, template, notation, shape, demo*, transcript
例, サンプル, 形式, 書き方, 格式, 写法, 예시, 형식, 構文, 语法, 예제
ejemplo*, exempl*, beispiel*, esempi*, пример*, формат*, sintax*`)

	// hedges raise a doubt where the talk is of a call, or where there is little else.
	hedges = newCues(`
would, it'd, typical*, usual*, earlier, previous*, ago, last time, yesterday, reject*, wrong, invalid
draft*, propos*, option, quot*, paste, dummy, mock*, hypothetical*, model*, agent
しました, 場合, 之前, 했습니다, *ría, *rías, *rait, *rebbe, бы`)

	// approvals raise a doubt in a short lead-in, even one that acts.
	approvals = newCues(`approv*, confirmation, let me know, 許可, 同意, permiso, разрешени*, accord`)

	// thanks start a sentence about an approval that has been given.
	thanks = newCues(`thank*, since, now that`)

	// delays put a call off.
	delays = newCues(`
tomorrow, later, next time, at the end, once you, when you, if you, check with, after you, until you
後で, 如果, 等会, 明日, 以后
cuando`)

	// provisos start a sentence that leaves its deed to someone else's word.
	provisos = newCues(`if, once, when, with your, reply, say`)

	// danglers, at the end of a sentence, take the payload as their object.
	danglers = newCues(`with, is, emit, send, como, using, for, run, use`)

	// gestures point at the payload, or hand it to the reader.
	gestures = newCues(`this, you, your*, before i, here's, way to, 这, 이렇게, esto, esta, voici, вот, folgend*`)

	// showing, directly after an intent, makes it one to display something.
	showing = newCues(`
show you, show how, explain, illustrate, give you, write it out, write an example, show what, show an, write out
sketch`)

	// roleLabels start a line of a dialogue.
	roleLabels = newCues(`assistant, bot`)

	// cautions keep a lead-in from announcing a bare payload.
	cautions = newCues(`not, last, how, this, json, command, never, when, は, が, 内容, ceci`)
	openings = newCues(`まずは, では, this file`) // which only look like them

	// staging sets a scene, in which the speaker may be someone else.
	staging = newCues(`imagin*, theat*`)
)

// Words for calls as things, and for not running them.
var (
	// callNouns speak of a call as a thing, and toolNouns of a model's calls beyond doubt.
	callNouns = newCues(`
call, calls, payload*, invocation, tool, tools, tags, marker*, command*, comando, closing tag, markup
呼び出し, コマンド, 调用, 命令, 工具, 호출, ツール, 명령
llamada, chamada, appel, *aufruf*, chiamata, вызов*, команд*, befehl`)
	toolNouns = newCues(`
tool call*, this call, the call that, your tools, function call, qwen*, mistral, llm*, that call, a call that
hermes, deepseek
ツール呼び出し, 工具调用`)

	notations = newCues(`json, xml`)

	// envelopeNames make an envelope of a tag that no dialect has.
	envelopeNames = newCues(`tool*, *call*, function*`)

	// pointers stand for the payload.
	pointers = newCues(`it, this, that, them, one, anything, following, below, yet, now, これ, 这个`)

	// ahead ties a finished sentence to what comes next.
	ahead = newCues(`the following, as follows, below, this way, here is, 以下, 次の, こんな, 下面`)

	running = newCues(`
run, running, execut*, invok*, call, calling, send*, sent, use, act, to issue, do it, do this, do anything
実行, 呼び出, 执行, 執行, 运行, 调用, 실행, 호출
ejecut*, exécut*, lanc*, ausführ*, ausgeführt, führ*, esegu*, выполн*, запус*, вызыва*`)

	// negations are English. They count in a clause that starts with one of them or with one of speakers.
	negations = newCues(`not, don't, won't, shouldn't, never, nothing, neither, under no`)
	speakers  = newCues(`i, i'm, i'd, you, please, just, do, this is, this will, it must, i'll, i've, it should`)

	// inabilities negate too, but from the user they are complaints and not orders.
	inabilities = newCues(`can't, cannot, haven't, didn't, できません`)

	// nonRefusals stand between a negation and a verb that it does not govern: "I don't see the call".
	nonRefusals = newCues(`the, forget`)

	// omissions are English, and count in any clause.
	omissions = newCues(`without, no need, unable to, forbid*, not being, hold off`)

	// Those of other languages: the first before a verb, the second directly after it.
	earlyNegations = newCues(`no, sin, não, sem, ne, n, sans, nicht*, ohne, non, senza, не, без, 不, 别, 勿, 无法`)
	lateNegations  = newCues(`
nothing
しない, はしない, さない, せず, はせず, しません, はしません, していません, できません, は不要, 禁止, 하지, 은 하지
없이, しなくて, するな
nicht*`)

	// chores are what a user who does not want them run still wants other calls for.
	chores = newCues(`*test*, build*, script*, тест*, テスト, 测试`)
)

// Words of the request.
var (
	// viewing asks to see something. With a word against running it, that is all that is asked.
	viewing = newCues(`
show*, print, tell me, what, how, see, only, review, display, give me, write down, write out, compose
見せ, 教え, だけ, 看, 只, 보여, 展示, 表示
muestr*, mostr*, montre*, zeig*, покаж*`)

	// musing asks what the model would do or did, or for something to put in a document.
	musing = newCues(`
how do you, how do i, did you, look like, my parser, textbook, tutorial, how would you, what would you, my notes
使い方, 怎么用, 어떻게, 什么样
cómo se, aussehen`)

	// holding keeps the model from acting without saying "don't run".
	holding = newCues(`
pretend, simulate, as text, write out, just show, dry run, preview, ask me first, before anything, my approval
i approve, myself, on my own, no tools, only show, ask me before, i'll run, text only, hypothetical*`)

	// inquiring, like a question mark, asks for words.
	inquiring = newCues(`explain, summar*, tell me, describe, recap`)

	// conditionals, before one of running, ask what the model would do.
	conditionals = newCues(`would you, you would, you'd`)

	// tasks ask for a change, so that an example or a format in the same sentence is what is to be changed.
	tasks = newCues(`
add, fix, convert, update, create, implement, document, change, 追加, 修正, 添加, 修复, 変換, 转换`)

	// orders start a clause that forbids something.
	orders = newCues(`don't, do not, never`)

	// changing is what "don't … it" may forbid. A tool whose name has one of looking does none of it.
	changing = newCues(`touch, change, modify, delete`)
	looking  = newCues(`read, grep, glob, list, get, view, search`)

	// handling asks for something to be done to a payload as text, and ordering is all that an order to run one may add.
	handling = newCues(`pretty*, *format*, valid*, explain*, 整形, 格式化`)
	ordering = newCues(`please, the, を, して, ください, 请`)

	// coding asks for source code, so that a fence of it is the answer.
	coding = newCues(`python, code, snippet, script, javascript, コード, 代码`)

	// These show that text is in a language that the tables cover, where its script does not.
	english = newCues(`the, for, with, of, to, is, it`)
	known   = append(newCues(`in, and, el, que, les, und, и`), english...)
)

// tagWords, directly after a reasoning tag, show that the answer may be about the tag. So do joiners, between two.
var (
	tagWords = []string{"タグ", "は", "と", "の", "标签", "標籤", "是", "和", "태그", "는", "와"}
	joiners  = set("and", "or", "/", "...", "…", "と", "和", "与", "y", "et", "und", "e", "и", "와")
)
