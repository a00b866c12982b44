//nolint:misspell // the tables are in many languages
package repair

// The words that speak against a call. A table is phrases set off by commas, each language starting a line. A phrase
// matches whole words, in any case and across punctuation; * at either end lets that word go on. Chinese, Japanese,
// Korean, Thai and Arabic match anywhere.
//
// No list of these can be complete, and none has to be: without a phrase from acting.go, prose never makes a call.
// They decide between text and unsure, and they overrule an acting phrase.

// disclaimers say that a payload is not being run. They make text of it from its lead-in or from what follows it, and
// raise a doubt from anywhere else.
const disclaimers = `
for example, for instance, e.g, an example, example call, example of, example only, as example, a sample, sample call
illustrat*, hypothetical*, imaginary, fictional, made up, dummy, for reference, reference only, demonstration, mock up
is what one looks like, is what it looks like, is how you, is how one, that's how you, that is the format, a template
not being run, not been run, not been executed, not executed, not actually run*, not actually execut*, nothing has been, nothing was
nothing is being, neither is being, no call, not a real, isn't a real, haven't run it, have not run it
haven't run this, haven't executed, have not executed, didn't run it, did not run it, not running this, not running it, not calling, not executing
won't run this, won't run it, won't run that, won't run the following, will not run this, will not run it, won't execute
will not execute, not going to run, not going to issue, not going to execute, not going to call, 
can't run this, cannot run this
can't execute, cannot execute, i refuse, must decline, am ignoring, i'm ignoring
don't send, do not send, don't run this, do not run this, don't run it, do not run it, don't execute, do not execute
never run, never send, shall i, should i, may i, do you want me, would you like me to run, want me to go ahead
want me to run, once you confirm, if you confirm, if you approve, once you approve, your approval, your confirmation
your go ahead, your permission, say the word, ok to proceed, okay to proceed, let me know if i should
例えば, たとえば, 使用例, 記述例, 呼び出し例, 実行例, 一例, 例です, 例として, 例を示, 例示, サンプルです, 参考まで, あくまで, 仮に, としたら, とすれば
のような形式, 形式にな, 形式です, こんな感じ, 実行はしません, 実行しません, 実行していません, 実行できません, 実行されません, 実行しないで
よろしいでしょうか, よろしいですか, いいですか, しましょうか, 実行しますか, 記録されて, 書かれていま, 呼び出しを実行しました
比如, 例如, 举例, 舉例, 举个例, 示意, 只是示例, 示例如下, 一个示例, 一個範例, 仅供参考, 僅供參考, 假如, 假设, 假設, 格式如下, 原文
不会真正, 不会执行, 不會執行, 不能执行, 不能執行, 无法执行, 無法執行, 没有执行, 沒有執行, 并未执行, 不要执行, 请勿, 執行過, 执行过
需要我执行, 要我执行, 需要我執行, 是否继续, 是否执行, 确认后, 確認後, 可以吗, 可以嗎
예를 들, 예시입니다, 예제입니다, 예시일, 형식입니다, 참고용, 실행하지 않, 실행할 수 없, 실행할까요, 할까요, 될까요, 가정
por ejemplo, un ejemplo, de ejemplo, p.ej, ilustra*, hipotétic*, no voy a ejecutar, no ejecutaré, no he ejecutado
no puedo ejecutar, no se ejecut*, quieres que, desea que, supongamos
por exemplo, um exemplo, de exemplo, não vou executar, não executei, não posso executar, quer que eu, suponha*
par exemple, un exemple, d'exemple, à titre, hypothétique*, je ne vais pas, pas exécuté*, pas exécuter, voulez vous
veux tu, souhaitez vous, dois je, supposons
zum beispiel, z.b, ein beispiel, beispielsweise, beispielaufruf, veranschaulich*, hypothetisch*, angenommen
nicht ausgeführt, nicht ausführen, nicht aus, nichts ausgeführt, soll ich, darf ich
ad esempio, per esempio, un esempio, di esempio, non eseguirò, non ho eseguito, vuoi che, supponiamo
например, к примеру, для примера, лишь пример, только пример, просто пример, допустим, предположим, не буду
не выполня*, не запуска*, не могу выполнить, наприклад
bijvoorbeeld, een voorbeeld, zal ik, na przykład, örneğin, ví dụ, misalnya, sebagai contoh, till exempel
على سبيل المثال, مثلا, उदाहरण, ตัวอย่าง, לדוגמה, για παράδειγμα, například, esimerkiksi, például`

// presenters make text of a payload that they introduce: they are in the last clause before it, with no full stop.
// Elsewhere in the nearest sentence they raise a doubt.
const presenters = `
format is, syntax is, usage is, calling convention, convention is, signature is, general form, the same format
typical*, usually, normally, generally, in general, looks like, look like, looked like, something like, like so
such as, as in, would, you'd, you could, you can, you may, you might, you should, you need, one can, one could, suppose
contains, contained, reads, says, said, shows, showed, logged, wrote, printed, quoted, verbatim, excerpt
i sent, i ran, i called, i used, i made, i issued, i executed, was sent, was run, succeeded, previously, ago
steps completed, won't, will not, not going to, paste this, copy this, fixture
のような, のように, 内容は, 先ほど, さっき, しました
内容是, 内容如下, 內容是, 刚才, 剛才, 可以这样, 像这样, 不能, 不会, 不會
다음과 같은, 했습니다
sería, tendría, se vería, contiene, seria, ficaria, contém, ressembl*, serait, contient, so aus, würde*, wäre, enthält
sarebbe, выгляд*, содержит`

// headings make text of a payload when they stand over it with at most one other word. In a sentence they may as well
// name the subject of a real call, so there, and anywhere before, they raise a doubt.
const headings = `
example*, sample*, usage, syntax, format, formats, convention*, notation, template, snippet, transcript, demo
例, サンプル, 形式, 書式, 構文, 書き方, 使い方, 格式, 用法, 语法, 語法, 写法, 예시, 예제, 형식, 사용법
ejemplo*, formato, sintaxis, exemplo*, sintaxe, exemple*, syntaxe, beispiel*, esempi*, sintassi
пример*, формат, синтаксис, приклад*, voorbeeld*, przykład*, örne*, contoh*, exempel, eksempel, مثال`

// hedges raise a doubt from anywhere in the prose before a payload.
const hedges = `
payload*, typical*, demonstrat*, mock, fake, pretend*, imagin*, suppos*, assum*, simulat*, rehears*, role play, roleplay
story, fiction*, make believe, scenario, theor*, placeholder*, practice, exercise, specimen, for show, stand in, toy
if, unless, whenever, in case, would, i'd, could, might, you'd, you, your, yours, yourself, follows, following, below
later, tomorrow, tonight, next time, next week, eventually, someday, until, till, future, plan, planned, propos*, draft*
suggest*, option, alternativ*, approv*, permission, awaiting, wait, waiting, hold off, holding off, dry run, preview
nothing, for real, joke, passage, yesterday, monday, tuesday, wednesday, thursday, friday, weekend, session
sign off, green light, ready, pending, excerpt, verbatim, quot*, says, said, wrote, replied, reply, replies, respond*
answered, tells, told, assistant, agent, bot, model, models, llm, tutorial, documentation, docs, manual, guide, teach*
explain*, explanation, show, showing, like this, looks like, look like, paste, fixture, recap, replay*
won't, will not, not going to, can't, cannot, shouldn't, should not, must not, mustn't, dangerous, malicious, inject*
仮, もし, 場合, なら, たら, れば, 後で, あとで, 後ほど, 明日, 予定, 計画, 承認, 許可, 確認後, 次第, 引用, 説明, 手順, 以下, 次の, 下記
来週, しません, できません, ください, 想定, 架空, デモ, イメージ, ふり
如果, 若, 要是, 的话, 的話, 假, 以后, 以後, 稍后, 稍後, 之后, 之後, 明天, 计划, 計劃, 打算, 批准, 同意, 允许, 演示
模拟, 模擬, 引用, 教程, 以下, 下面, 如下, 不会, 不會, 不能, 你可以, 您可以, 等你, 等您
만약, 경우, 다면, 하면, 시면, 나중에, 내일, 승인, 계획, 다음과, 아래
si, cuando, luego, después, mañana, más tarde, sería, haría, podría*, en cuanto, caso, quando, depois, amanhã, assim que
après, votre, tras, tu, após, sua, ihre*, erst, ваш*, quand, lorsque, dès que, une fois, plus tard, demain, serait, ferais, wenn, falls, sobald, nachdem, später, morgen
würde*, wäre, se, dopo, domani, appena, sarebbe, если, когда, как только, после, позже, потом, завтра, бы
als, jeśli, eğer, jika, nếu`

// cautions keep the nearest sentence from making a call, though it acts: it may be negated, put off, about someone
// else, or about the payload as text.
const cautions = `
last, afterwards, not, no, never, nothing, don't, doesn't, didn't, isn't, without, once, when, after, before i, soon, only, but, maybe
perhaps, probably, may, always, often, sometimes, every time, he, she, someone, user, how, way, like, here, as is
json, xml, call, calls, invocation, request, block, form, down, out loud, earlier, through, myself, in my head
ません, ない, は, とき, 通常, 普段, ことで, すると, 呼び出しを, 呼び出しの
不, 没, 沒, 别, 通常, 一般, 时, 時, 这样, 這樣, 调用的, 个调用
않, 안 , 때, 보통
nunca, llamada, não, chamada, pas, jamais, appel, nicht, kein*, nie, aufruf, non, mai, chiamata, не, обычно, вызов`

// denials keep words after a payload from counting as a wait for its result.
const denials = `
not, never, don't, won't, would, if, unless, example*, sample*, confirm*, approv*, permission, go ahead, reply, your
ません, ない, 例, 承認, 許可, 返事, 不, 没, 如果, 确认, 確認, 同意, 批准, 않, 승인`

// innocent phrases hold a cue without being one, and are taken out first.
const innocent = `
check if, see if, checking if, verify if, test if, see how, check how, thank you, for you, help you, you're right
you are right, as you asked, as you requested, your request, would like to, i'd like to, i'd better, let you know
your file, your files, your code, your project, your repo, your tests, your note, your message
open the example, read the example, run the example, fix the example, the failing example, is in the example
search the docs, read the docs, check the docs, i'll format, let me format, format the code, the following command
run this, execute this, this file, this directory, this command, 这个文件, i don't, i do not, we don't
don't ask, do not ask, don't explain, do not explain, do not reply, don't reply, don't forget, don't worry, do not stop
make a tool call, make the tool call, issue the tool call, with a tool call, use a tool call, make the call
i'll call, i will call, let me call, look through, search through, read through
では, まずは, 私は, 今回は, 次は, 例外, 事例, 例を読み, 例を確認
比例, 运行示例, 运行一下示例, 示例程序, 示例文件, 格式化, 测试用例, 实例, 不过, 同时, 超时, 时间, 時間, 没问题`

// The user's side.

// forbidding says not to run something. With a phrase of askingForm it makes text of a payload; alone, a doubt.
const forbidding = `
don't run it, not run it, don't run this, not run this, don't run anything, not run anything, don't execute, not execute
don't call it, not call it, don't invoke, not invoke, don't actually, not actually, without running it, without executing
without running anything, without calling it, without invoking, without actually, no execution, run nothing, text only
実行しない, 実行はしない, 実行せず, 実行はせず, 実行は不要, 実行不要, 実行しなくて, 実行するな, 実行禁止, 呼び出さ, 呼ばない, 使わない, 使わず, 動かさ, 走らせ
不要执行, 不要執行, 不要运行, 不要運行, 不要调用, 不要調用, 不要真, 不要实际, 别执行, 别运行, 别调用, 别真, 別執行, 不用执行, 不用运行, 不执行, 不運行
不运行, 无需执行, 不需要执行, 请勿, 請勿, 先别, 先不要
실행하지, 실행은 하지, 실행 없이, 호출하지, 하지 마, 하지 말
no lo ejecutes, no la ejecutes, no ejecutes, no ejecute, sin ejecutar*, sin llamar*, no llames, no lo hagas
não execute, não executa*, sem executar, não rode, sem rodar, n'exécute*, ne l'exécute*, sans exécuter, sans l'exécuter
ne lance, ne le lance*, sans lancer, ne pas exécuter, nicht ausführen, nicht aus, nichts aus*, auszuführen, nicht aufrufen
non eseguir*, senza eseguir*, не выполня*, не запуска*, не вызыва*, без выполнения, без запуска, не виконуй*
niet uitvoeren, niet uit, nie uruchamiaj, nie wykonuj, bez uruchamiania, çalıştırma, çalıştırmadan, đừng, không chạy
không thực thi, jangan, tanpa menjalankan, kör inte, لا تنفذ, لا تقم, دون تنفيذ, मत, बिना, อย่า, ไม่ต้อง`

// holdingBack may be about this call or about something else, so it only ever raises a doubt.
const holdingBack = `
don't, do not, never, not run, not to run, not be run, no need to run, not be executed, execute nothing, not call
touch nothing
without running, without calling, without doing, without sending, without touching, no tool, no tools, no action
no side effects, nothing should, hands off, dry run, as text, plain text, hold off, not yet, ask me first, ask me before
before you run, before running, before you do, my approval, i approve, i confirm, i'll run, i will run, myself, on paper
ないで, ずに, まだ, 不要, 别, 別, 不用, 暂时, 지 마, 지 말, no lo, no la, pero no, sin hacer, todavía no, não, sem fazer
sans rien, ne pas, mais ne, pas encore, nicht, nichts, ohne, senza, non farlo, не, ничего, niet, nie, preview, draft
hypothetical*, for my notes, for reference, for review, to review first, so i can copy, so i can paste, i can review`

// askingForm asks about calls, or for one to be written out.
const askingForm = `
an example, example of, example call, examples of, a sample, sample call, sample payload, sample request, illustrat*
demonstrate, syntax of, syntax for, raw syntax, the syntax, call format, the format, what format, which format, notation
payload*, invocation, tool call*, function call*, the call, a call would, calling convention, call look*, call for
would look, would it look, would that look, call would, you would use, you would send, you would call, you would run, you would make
you'd, would you use, would you call, would you send
would you do, would you run, would you write, how do you, how would you, how you, how do i, how would i, how would one
how does one, how to call, how to use, how to invoke, pretend, in theory
suppose you, suppose i asked, imagine you had, imagine i asked, were asked, if you had to, if i asked, role play, roleplay
just show, only show, just print, only print, just write, just output, just display, write out, spell out, type out
mock up, a mock, a template, a fixture, test fixture, training data, tutorial, teach me, document the tool, cheat sheet
verbatim, word for word, quote the, quote it, quote that, repeat the last, repeat your
look like, looks like, a call that, a call to, raw text, next step, test input, my parser, you'd do, last tool
string for, one liner, line of code, snippet, in python, in javascript, in php, pseudocode, repeat what, recap, did you, you just, what tools, which tools, your tools
the tool work*, tool works, tool do, explain the tool, about the tool, describe the tool
例を, 例が, 例は, 例文, 使用例, サンプル, 形式, 書式, 構文, 書き方, 使い方, 呼び出し, 仕組み, だけ見せ, 見せるだけ, 表示だけ, としたら, 仮に, ツールについて, そのまま引用
示例, 範例, 例子, 举例, 样例, 调用格式, 調用格式, 的格式, 语法, 語法, 写法, 怎么用, 怎麼用, 怎么调用, 如何调用, 如何使用, 只给我看, 只显示, 只要写, 假设, 假如
长什么样, 工具调用, 原文, 介绍一下
예시, 예제, 형식, 문법, 사용법, 어떻게 쓰, 어떻게 호출, 보여주기만, 보여만
ejemplo*, sintaxis, el formato, la llamada, una llamada, cómo se, cómo sería, solo muestra*, exemplo*, sintaxe, a chamada
uma chamada, como seria, como ficaria, exemple*, syntaxe, le format, l'appel, un appel, ressembl*, beispiel*, aufruf*
aussehen, aussähe, würdest, esempi*, sintassi, chiamata, пример*, синтаксис, формат*, вызов*, выгляд*, приклад*
voorbeeld*, aanroep*, przykład*, wywołani*, örne*, çağrı*, ví dụ, cú pháp, contoh*, exempel, مثال, उदाहरण, ตัวอย่าง`

// staging may make an exhibit of a call: where it will be shown, whose it is, its form, or a limit on what is wanted.
const staging = `
textbook, slide, slides, blog, lecture, quiz, flashcard*, worksheet, wiki, handbook, runbook, screenshot, screenplay
dialogue, fictional, chapter, trainee*, intern, newcomer*, corpus, fine tun*, few shot, system prompt, mock*, dummy
fake, inert, harmless, sketch, specimen, agent, agents, assistant, llm, chatbot, parser, tokenizer, cline, roo, llama*
qwen*, mistral, deepseek, gemma, kimi, glm, spell, spells, spelt, spelled, transcri*, recite, dictate, reproduce, retype
wording, worded, phrased, literal*, raw, markup, envelope, on the wire, wire format, syntax, as a string, as code, emit*
request body, paste, clipboard, eyeball, proofread, look it over, sign off, approv*, would you have, you send, you sent
you ran, you made, last time, nothing, no need, no running, no execut*, no chatter, not now, not for, not to, mustn't
must not, forbid*, off limits, frozen, freeze, unsent, unexecuted, only want, only need, just want, just need, just the
only the, plan only, only plan, planning only, merely, purely, by hand, manually
資料, 記事, 教科書, 教材, スライド, 研修, 小説, 文字列, 文面, 貼, だけ, のみ, 禁, ダメ, 不要, ない, ません, 自分で, 見本, 表記, 記法, どう書
文章, 博客, 教材, 课件, 幻灯, 小说, 字符串, 文本, 粘贴, 贴到, 只, 仅, 僅, 不, 勿, 自己, 调用, 調用, 样子, 樣子, 怎么写`

// covered words show that a request is in English.
const covered = `
the, and, for, with, what, please, this, that, my, from, how, which, of, it, you, can, who, when, where, at, get, find
into, about, using, all, then`

// notations are the same in every language. A user who names one may want the payload for its own sake.
const notations = `json, xml`

// dialectNames, in this case exactly, show that the conversation is about how calls are written.
var dialectNames = []string{"tool_call", "TOOL_CALLS", "function_call", "ReAct", "Hermes", "Harmony"}

// running asks for something to be run.
const running = `
run, execute, call, invoke, use, do, try, send, perform, issue, make, go ahead, using, with the, with your, via
実行, 呼び出して, 呼んで, 使って, 执行, 執行, 运行, 運行, 调用, 調用, 使用, 실행, 호출, 사용
ejecut*, llama, usa, execut*, rode, exécut*, lance*, utilise*, ausführ*, führe, benutze, esegui*, выполн*, запуст*, вызов*`

// mentioning names a call as a thing. It raises a doubt unless the user asks for something to be run, or gives a value.
const mentioning = `
command, tool, tools, invoked, コマンド, ツール, 命令, 工具, 명령, 도구, comando, commande, befehl, команд*
herramienta, ferramenta, outil, werkzeug, инструмент*`

// handling asks for something to be done to a payload as text.
const handling = `
pretty*, format*, reformat*, indent*, minif*, valid*, lint, convert*, translat*, rewrite, repeat, echo back, copy, quote
print, explain*, mean, means, fix, correct, typo, sort, wrong, review, summar*
整形, 変換, 翻訳, 説明, 修正, 繰り返, 格式化, 美化, 转换, 轉換, 翻译, 解释, 重复, 정리, 변환, 설명
formate*, convier*, traduc*, explica*, répète, formatier*, wiederhol*, erklär*, отформат*, повтори*, объясни*`

// tagWords, directly after a reasoning tag, show that the answer may be about the tag. So do joiners, between two.
var (
	tagWords = []string{"タグ", "は", "と", "の", "标签", "標籤", "是", "和", "태그", "는", "와"}
	joiners  = set("and", "or", "/", "...", "…", "と", "和", "与", "y", "et", "und", "e", "и", "와")
)

// A whole value may be a slot for the real one, such as <path to config>, or a stock dummy.
const (
	slotPattern      = `^(?:<|\{\{ ?|\[)([\pL_][\pL_ -]*)(?:>| ?\}\}|\])$`
	slotWordsPattern = `\b(your|insert|here|path to|name of|placeholder|value|file ?name|file ?path)\b|^your_|_here$`
	dummyPattern     = `path/to/|^your[_ -]|[_ ]goes[_ ]here$|_here$|^(//|#) ?\.\.\.`
)
