//nolint:misspell // the tables are in many languages
package repair

// The words that speak for a call: the speaker, now, doing what a tool does. This is an allow-list, so a phrasing or a
// language that is missing here costs a question and never a wrong call. The patterns match what normal returns.

const (
	enIntent = ` (i'll|i will|let me|let's|let us|i'm going to|i am going to|i need to|i should|i have to|i must|` +
		`i'd better|we need to|allow me to|time to) ` +
		`((now|first|next|then|also|just|quickly|go|go ahead and|try to|try and|start by|begin by|proceed to|` +
		`need to|have to|double|re) )*`
	enOpening = `^ ((ok|okay|sure|alright|right|good|great|done|now|first|next|then|so|and|on it|got it) )*`
	// A heading or a subject starts with -ing too, so it needs "now", or an object short enough to hide no verb.
	enObject = `(((\S+ ){0,7}now )|(up |§ |(for |in |at )?(the|your|both|all) (\S*[^s ] ){0,2}\S+ ))$`

	enDo = `(run|rerun|execute|read|open|check|look|take a look|have a look|inspect|examine|search|grep|glob|find|` +
		`locate|list|count|fetch|get|retrieve|query|view|verify|test|build|compile|install|delete|remove|clean|clear|rename|` +
		`move|edit|fix|update|patch|apply|replace|modify|change|save|format|vet|lint|commit|push|pull|start|` +
		`restart|kill|explore|investigate|scan|load|download|calculate|compute|sum|echo|see|retry|file|track|review|` +
		`understand|confirm|dig|kick off|try again|have a quick look|take a (quick|closer) look)`
	enDoing = `(running|rerunning|executing|reading|opening|checking|looking|inspecting|examining|searching|grepping|` +
		`finding|listing|counting|fetching|getting|querying|verifying|testing|building|installing|deleting|removing|` +
		`cleaning|renaming|moving|editing|fixing|updating|patching|applying|replacing|saving|formatting|committing|` +
		`starting|restarting|scanning|loading|calculating|computing|echoing|retrying|filing)`
	enCompose   = `(write|create|add|make|use|call|invoke|put|generate|send|set|append|record|note|do|try)`
	enComposing = `(writing|creating|adding|making|using|calling|invoking|generating|sending|appending)`

	enResultIn = `(once|when|after|as soon as) (the (\S+ )?(output|results?) (is|are|comes?|arrives?)|` +
		`i (have|see|get) the (\S+ )?(output|results?|contents?)|(it|that|this) (returns|finishes|completes)) `

	jaEnd    = `(します|しますね|いたします|してみます|してみましょう|しましょう|していきます|させていただきます) $`
	zhIntent = `(我来|我來|我先|让我|讓我|我现在|我現在|我将|我將|我这就|我這就|我马上|我去|我需要|我会|我帮你|我帮您|我们先|我们来|现在|現在|正在|马上|接下来|首先)` +
		`(先|来|來|就|去|再|我|帮你|帮您|为你|为您|开始|直接|重新)*`
)

// doing holds the verbs that can only mean a tool's work.
var doing = []string{
	enIntent + `(` + enDo + `|` + enDoing + `) `,
	` (i'm|i am) (now )?` + enDoing + ` `,
	enOpening + enDoing + ` ` + enObject,

	`(実行|確認|検索|調査|取得|削除|修正|編集|更新|保存|変更|置換|起動|計算|一覧表示|インストール|ビルド|テスト|チェック|コミット)(を|も)?` + jaEnd,
	`(読み込み|読み|開き|調べ|探し|直し|消し|走らせ|数え|確かめ|見てみ|読んでみ|調べてみ|探してみ|開いてみ)(ます|ますね|ましょう) $`,
	zhIntent + `(运行|運行|执行|執行|查看|看看|看一下|看下|检查|檢查|读取|讀取|读|打开|打開|搜索|搜尋|查找|查询|查一下|找|列出|删除|刪除|修改|修复|编辑|更新|保存|安装|获取|计算|测试|跑)`,
	`(실행|확인|검색|조회|삭제|수정|저장|설치|계산|나열)(하겠습니다|해 ?보겠습니다|할게요|해 ?볼게요) $`,
	`(읽|열|찾|살펴)(겠습니다|어 ?보겠습니다|아 ?보겠습니다|보겠습니다|어 ?볼게요|아 ?볼게요) $`,

	` (voy a|vamos a|déjame|permíteme|procedo a) (ejecut|le|abr|revis|busc|list|comprob|verific|elimin|borr|correg|edit|` +
		`actualiz|guard|instal|calcul|mir|consult)[aei]r(l[oa]s?)? `,
	` (ejecutaré|leeré|abriré|revisaré|buscaré|comprobaré|ahora (ejecuto|leo|abro|reviso|busco)) `,
	` (vou|vamos|deixe me|deixa eu) (executar|rodar|ler|abrir|verificar|procurar|buscar|listar|remover|apagar|corrigir|` +
		`editar|atualizar|salvar|instalar|calcular) `,
	` (je vais|laissez moi|laisse moi) (d abord |maintenant )?(le |la |les |l )?(exécuter|lancer|lire|ouvrir|vérifier|` +
		`chercher|rechercher|lister|supprimer|corriger|modifier|enregistrer|installer|calculer|regarder|examiner) `,
	` (je (lance|lis|vérifie|cherche|regarde|supprime|corrige)|j (exécute|ouvre)) `,
	` (ich werde|lass mich|lassen sie mich) (\S+ ){0,8}(ausführen|starten|lesen|öffnen|prüfen|überprüfen|suchen|` +
		`durchsuchen|auflisten|löschen|korrigieren|bearbeiten|speichern|installieren|berechnen|ansehen|nachsehen) $`,
	` (ich (führe|starte|lese|öffne|prüfe|überprüfe|suche|durchsuche|lösche|korrigiere|speichere|schaue)|` +
		`(jetzt|zuerst|nun) (führe|starte|lese|öffne|prüfe|suche|schaue) ich) `,
	` (vado a|fammi|procedo a) (eseguire|leggere|aprire|controllare|verificare|cercare|elencare) `,
	`^ (ora |adesso |prima )?(eseguo|leggo|apro|controllo|verifico|cerco|elenco|elimino) `,
	` (запущу|запускаю|выполню|выполняю|прочитаю|прочту|читаю|открою|открываю|проверю|проверяю|поищу|найду|ищу|посмотрю|` +
		`удалю|удаляю|исправлю|сохраню|установлю) `,
}

// composing holds the verbs that may also mean writing the payload out. They need one of things, or a word of the call.
var composing = []string{
	enIntent + `(` + enCompose + `|` + enComposing + `) `,
	` (i'm|i am) (now )?` + enComposing + ` `,
	enOpening + enComposing + ` ` + enObject,
	`(作成|追加|生成|使用|記録)` + jaEnd, `(書き込み|書き|作り|使い|呼び出し)ます(ね)? $`,
	zhIntent + `(创建|創建|建立|新建|写入|寫入|写|添加|生成|使用|调用|調用|用)`,
	`(작성|생성|추가|사용|호출)(하겠습니다|할게요) $`,
	` (voy a|vamos a|vou) (crear|escribir|añadir|usar|criar|escrever|adicionar) `,
	` je vais (créer|écrire|ajouter|utiliser) `, ` ich (erstelle|schreibe) `, ` (создам|создаю|запишу|добавлю) `,
}

const things = `
now, file, files, directory, folder, issue, ticket, note, todo*, task, tasks, module, function, change, edit, fix
ファイル, ディレクトリ, メモ, タスク, 文件, 檔案, 目录, 笔记, 任务, 파일, archivo, arquivo, fichier, datei, файл`

// commonWords are too common to tie a sentence to a call.
var commonWords = set("this", "that", "with", "from", "here", "have", "will", "what", "then", "true", "false")

// waiting is what may follow a call: one sentence that waits for its result.
var waiting = []string{
	` (i'll|i will|i can) (\S+ ){1,6}` + enResultIn + `(\S+ )?$`,
	`^ ` + enResultIn + `(\S+ )?(i'll|i will|i can) `,
	`^ (i'll wait|i will wait|waiting|now waiting|let's wait) for the (\S+ )?(output|results?|response) $`,
	`^ (one moment|just a moment|please wait|one second|hang on|running now|stand by)( please)? $`,
	`結果(を待ち|が(返っ|出|届い))`, `^ 少々お待ちください $`, `(等待|等).{0,4}(结果|結果|输出)`, `(结果|結果)(出来|返回|回来)`, `^ 请稍[等候] $`,
	`결과를 기다`,
}

// orders are all that a user may say around a call that they spell out, for its copy to be made without asking.
var orders = []string{
	`^ ((please|now|just|ok|can you|could you|go ahead and) )*(run|execute|call|invoke|make|do|use) ` +
		`((this|that|it|the|following|exact|exactly|tool|function|call|command|now|please|for me|json) )*$`,
	`^ ((これ|次|以下|この|の|ツール|呼び出し|コマンド|を| )*)(実行|呼び出)して(ください|下さい)? $`,
	`^ (请|請|帮我| )*(执行|執行|运行|運行|调用|調用)(一下|这个|這個|以下|下面|的|工具|调用|命令| )*$`,
	`^ (ejecuta|execute|exécute|lance|esegui|выполни|запусти)( (esto|isto|ceci|questo|это))? $`,
}
