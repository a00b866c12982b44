//nolint:misspell // the tables are in many languages
package repair

// vocabulary is the ordinary talk of work in hand. An acting sentence makes a call only if each of its words is here,
// in the call, or in the user's message. So "I'll run this on Friday" and "Let me get the wording
// right" are put to the model without anyone having listed them. Words for a time, a person, a condition or a piece of
// text to look at do not belong here. English words may take a regular ending.
const vocabulary = `
i i'll i'm we let let's me us will am going need should have must allow time to now first next then also just quickly
go ahead and try begin by proceed double re again instead ok okay sure alright right good great done got it its it's
them their there there's the a an all any both each every other more same two three of in into for at on from with
up out over under inside across about against so is are was were be been has had do does can what what's which where
why whether that this these those thanks thank understood certainly course sorry apologies found seem still
directly properly correctly recursively everywhere currently actually away thought before off quick closer thing perfect
excellent catch how didn't doesn't isn't

run rerun execute read open check look take inspect examine search grep glob find locate list count fetch get retrieve
query view verify test build rebuild compile install delete remove clean clear rename move copy edit fix update patch
apply replace modify change save format vet lint commit push pull start restart kill explore investigate scan load
download calculate compute sum echo see retry track review write create add make use call invoke put generate send set
append record note confirm understand determine identify figure reproduce resolve debug diagnose compare bump switch
merge deploy stage revert free exist fail pass work define contain match happen cause break broken wrong miss help
dig kick configure validate handle implement finish complete

file directory folder path repo repository project workspace tree codebase code source content context
module package library dependency import export function method class type variable definition declaration
reference occurrence implementation handler router route endpoint api server service client process port database table
migration config configuration setting environment script makefile readme manifest lockfile changelog license licence
log output result error bug issue ticket failure problem crash typo warning status state diff branch history version
suite unit integration linter formatter compiler detector race target command tool terminal shell todo task item
memo number total value size disk space cache memory network page url web site weather forecast data detail information
name key field flag option pattern line top rest header layout entry point main root home app application component
current working new old latest last recent remaining relevant related existing available missing stale unused correct
full whole entire local hidden empty temporary failing affected actual markdown yaml python javascript typescript rust
logic login auth authentication token schema element parameter argument timeout exception trace
java git npm node docker bash message greeting

承知 了解 分かり 実行 確認 確 検索 調査 取得 削除 修正 編集 更新 保存 変更 置換 起動 計算 一覧 表示 作成 追加 生成 使用 記録 内容 中身 現在 状態 設定 構成
原因 結果 定義 関数 依存関係 差分 履歴 該当 対象 箇所 合計 読 込 開 調 探 直 消 走 数 見 書 作 使 呼 出 私 次 先 再度 今 早速 最新 実装 問題 失敗
インストール ビルド テスト チェック コミット ファイル ディレクトリ フォルダ プロジェクト リポジトリ ブランチ コード ソース ログ エラー バージョン
パッケージ モジュール スクリプト コマンド ツール サーバー メモ タスク リスト メッセージ パス

好的 好 明白 收到 没问题 我们 我 来 來 先 让 讓 现在 現在 将 將 会 这就 這就 就 马上 正在 去 再 需要 帮你 帮您 为你 为您 接下来 首先 开始 直接 重新 一下 下
这个 這個 这些 该 它 的 和 并 中 里 所有 当前 目前 相关 了 一个 个 运行 運行 执行 執行 查看 看看 看 检查 檢查 读取 讀取 读 打开 打開 搜索 搜尋 查找 查询 查
找 列出 删除 刪除 修改 修复 编辑 更新 保存 安装 获取 计算 测试 測試 跑 创建 創建 建立 新建 写入 寫入 写 添加 生成 使用 调用 調用 用 确认 构建 编译
文件夹 文件 檔案 目录 目錄 项目 專案 仓库 分支 代码 程式碼 源码 日志 脚本 错误 问题 版本 依赖 配置 設定 命令 工具 内容 內容 状态 函数 定义 结果 程序 服务 任务 笔记

네 알겠습니다 먼저 지금 이제 바로 현재 해당 실행 확인 검색 조회 삭제 수정 저장 설치 계산 나열 작성 생성 추가 사용 호출 읽 열 찾 살펴 하겠습니다 보겠습니다
겠습니다 할게요 볼게요 해 어 아 을 를 의 에서 파일 목록 디렉터리 디렉토리 폴더 테스트 빌드 설정 로그 코드 내용 상태 명령 버전 프로젝트

voy vamos déjame permíteme procedo ahora primero claro vale el la los las un una de del en y para archivo archivos
directorio carpeta pruebas configuración contenido código registro estado comando proyecto versión errores
vou deixe deixa eu agora primeiro certo o os as um uma do da no na e arquivo arquivos diretório pasta testes conteúdo
configuração projeto versão je j vais laissez laisse moi d abord maintenant accord le les l une du des dans et pour
fichier fichiers dossier répertoire contenu journal journaux commande projet état dépôt
ich werde lass lassen sie mich jetzt zuerst nun gut klar der die das den dem im nach und aus mir datei dateien
verzeichnis ordner inhalt konfiguration befehl projekt vado fammi ora adesso prima il lo gli di cartella contenuto
configurazione progetto я сейчас сначала теперь хорошо и в файл файлы файла каталог каталога папку папки тесты
содержимое конфигурацию конфигурации команду проект проекта код логи сборку статус версию список`

// pointers, before a colon, make the payload the thing that is acted on: "I'll add this to the file:".
const pointers = `this, these, that, those, one, 它的, 首先, 接下来`

// pieces do the same unless the verb is one of running: "Let me review the command:".
const pieces = `it, command, tool, entry, line, log, content, pattern, 内容, 命令, comando, commande, befehl, команду`

// rewriting does the same unless the tool's name has one of editors in it: "I'll update the README:".
const rewriting = `fix, update, replace, change, modify, edit, patch, correct`

var editors = []string{"edit", "write", "patch", "replace", "update"}

// danglers do the same as the last word before a colon: "I'll replace it with:".
var danglers = set("with", "to", "in", "into", "is", "on", "of", "by", "from", "at", "for", "using", "and",
	"confirm", "review", "understand")
