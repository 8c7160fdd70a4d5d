import { splitWords } from './words.js';

export const FOLLOW_UP_MAX_WORDS = 8;

const words = (text: string): ReadonlySet<string> => new Set(splitWords(text));

/** Every phrase made of one start and one end, from comma-separated lists. */
function phrases(starts: string, ends = ''): string[] {
  return starts
    .split(',')
    .flatMap((start) => ends.split(',').map((end) => splitWords(`${start} ${end}`).join(' ')));
}

/**
 * A word that is as common in everyday talk as in computing, in either language, stays out:
 * "table", "class", "run", "word", "pull", "lance", "branche". So does a stem that starts everyday
 * words: "program" would catch the "programme" of a festival. Every entry is folded.
 */
export const BUILT_IN_KEYWORDS = {
  action_words: words(`
    open reopen launch relaunch download downloads downloading redownload clone
    ouvre ouvres ouvrez ouvrir rouvre rouvrez rouvrir
    télécharge télécharges téléchargez télécharger téléchargement téléchargements clonez cloner
    browser navigateur edge msedge chrome chromium firefox
    notepad bloc-notes vscode vim neovim emacs textedit wordpad intellij pycharm xcode
    excel winword powerpoint outlook onenote libreoffice openoffice thunderbird
    explorer explorateur finder`),

  web_words: words(`
    news headline headlines weather wikipedia wiki google googling bing duckduckgo qwant ecosia
    actu actus météo wikipédia googler googlez`),

  web_stems: words('actualit wikipedi'),

  web_phrases: new Set([
    ...phrases(
      'search, searching, browse, check, look on, search on, check on, find on, look up on',
      'the web, the internet, the net, internet',
    ),
    ...phrases('web, internet, online', 'search, lookup'),
    ...phrases(
      `search, look, check, find, research, look up, look it up, look this up, look that up,
       find it, find out, check it, search for it, search it`,
      'online',
    ),
    ...phrases('on the web, on the internet, from the web, from the internet'),
    ...phrases('sur', 'internet, le web, le net, la toile'),
    ...phrases(
      `cherche, cherches, cherchez, chercher, cherche-moi, recherche, recherches, recherchez,
       rechercher, regarde, regardez, regarder, trouve, trouvez, trouver, trouve-moi,
       vérifie, vérifiez, vérifier`,
      'en ligne',
    ),
    ...phrases('recherche, recherches', 'web, internet'),
    ...phrases('dernières nouvelles, gros titres, quel temps fait-il, quel temps fera-t-il'),
  ]),

  code_words: words(`
    code codes coding codebase coder codez programming programmer programmation snippet
    function functions fonction fonctions variable variables array arrays boolean booléen
    regex regexp async callback constructor enum struct recursion recursive récursif récursive
    bug bugs buggy bugfix bogue bogues hotfix fix exception exceptions traceback stacktrace segfault
    api apis sdk cli ide framework frontend backend front-end back-end middleware webhook endpoint
    endpoints http graphql grpc oauth jwt mcp module modules dependency dependencies dépendances

    python javascript typescript js ts java kotlin scala golang rust ruby php perl lua haskell
    csharp dotnet cpp fortran cobol matlab vba html css scss jsx tsx
    nodejs node deno reactjs angular vuejs svelte django flask fastapi laravel symfony nestjs
    numpy pytorch tensorflow jupyter

    json jsonl yaml yml toml xml csv tsv markdown pdf pdfs docx xlsx pptx base64 utf-8 protobuf
    spreadsheet spreadsheets tableur

    git github gitlab bitbucket gitignore svn repo repos repository repositories commit commits
    branch branches merge rebase checkout stash diff changelog readme

    test tests testing teste testez tester unittest pytest jest junit vitest lint linter eslint

    shell bash zsh powershell cmd terminal console script scripts scripting sudo chmod chown grep
    sed awk curl wget ssh scp rsync ls mkdir cron crontab stdout stderr stdin env
    linux unix ubuntu debian systemd

    build builds rebuild makefile cmake gradle maven msbuild webpack npm npx pnpm pip nuget
    docker dockerfile kubernetes k8s kubectl terraform ansible jenkins devops pipeline

    database databases sql nosql mysql postgres postgresql sqlite mariadb mongodb redis bdd
    server servers serveur serveurs localhost nginx dns tcp log logs config configs

    file files filename filenames filesystem folder folders subfolder subfolders directory
    directories subdirectory subdirectories workspace symlink disk
    fichier fichiers dossier dossiers sous-dossier sous-dossiers répertoire répertoires arborescence

    email emails e-mail e-mails mail mails inbox mailbox attachment attachments courriel courriels
    jointe jointes audio mp3 wav ffmpeg recording recordings enregistrement enregistrements

    rename renames renaming delete deleting remove copy edit overwrite zip unzip tar gzip compress
    decompress upload backup restart reboot kill pid processes parse parser parsing clipboard
    execute executes executing executable exécutez exécuter
    renomme renommez renommer supprime supprimez supprimer efface effacez effacer copie copiez
    copier déplace déplacez déplacer modifie modifiez modifier corrige corrigez corriger
    compresse compresser décompresse décompresser dézippe dézipper sauvegarde sauvegarder
    redémarre redémarrez redémarrer presse-papiers`),

  code_stems: words(`
    refactor compil recompil debug débog command install uninstall reinstall désinstall
    transcri retranscri deploy redeploy déploi implement algorithm configur`),

  /** Terms whose words say nothing alone. */
  code_phrases: new Set([
    ...phrases(
      `stack trace, pull request, pull requests, regular expression, error message, syntax error,
       for loop, while loop, linked list, data structure, hash map, null pointer, memory leak,
       web app, a program that, this program, my program, running process, the process on port,
       in react, react app, react component, react hook, react hooks, in swift,
       base de données, bases de données, expression régulière, message d'erreur, erreur de syntaxe,
       boucle for, boucle while, structure de données, fuite de mémoire, application web,
       un programme qui, en react, composant react, en swift, espace disque, disque dur`,
    ),
    ...phrases('arrête, arrêtez, tue, tuez, liste, listez', 'le processus, les processus'),
  ]),

  file_extensions: words(`
    c h cc cpp hpp cs csproj sln vb fs java kt scala go rs swift py ipynb rb php lua r dart
    js mjs cjs jsx ts tsx vue svelte html htm css scss sql sh bash zsh ps1 bat cmd exe dll jar
    json jsonc jsonl yaml yml toml ini cfg conf config env xml lock properties gradle tf proto
    txt md rst tex log csv tsv parquet db sqlite patch diff bak
    pdf doc docx odt rtf xls xlsx xlsm ods ppt pptx odp epub msg eml mbox pst ics
    zip tar gz tgz bz2 xz 7z rar iso mp3 wav m4a ogg opus flac aac wma mp4 mkv mov avi webm
    png jpg jpeg gif webp svg bmp tif tiff heic ico`),

  follow_up_starters: words(`
    yes yeah yep yup y ok okay sure alright fine good great perfect right correct exactly agreed
    no nope n not thanks thank thx please go do continue proceed carry keep next then and also now
    again retry try redo same undo stop cancel
    oui ouais daccord dac entendu parfait super bien bon exact exactement non pas merci
    vas allez allons fais faites continuez continuer poursuis poursuivez ensuite puis et aussi
    maintenant encore réessaie réessaye réessayez essaie essaye recommence recommencez relance
    refais pareil annule arrête`),
};
export type Keywords = Record<keyof typeof BUILT_IN_KEYWORDS, ReadonlySet<string>>;
