import { type CommandResult, connectionProblem, guardedFetch, type Network } from '#sandbox';
import { NO_SETTINGS, RepoError, type Site } from './site.js';
import { credentialsOf } from './source.js';

const CLONE_SECONDS = 600;
const REDIRECT_MS = 30_000;
const REASON_CHARS = 2000;
const REFS_PATH = '/info/refs';

const CLONE = `set -e
if [ -z "$2" ]; then
  git clone -q --depth 1 -- "$1" .
else
  rm -rf .git
  git init -q -b main
  git remote add origin "$1"
  git fetch -q --depth 1 origin "$2"
  branch=$(git for-each-ref --format='%(refname:lstrip=3)' refs/remotes)
  if [ -n "$branch" ]; then git checkout -q --track -B "$branch" "refs/remotes/origin/$branch"
  else git checkout -q --detach FETCH_HEAD; fi
fi
git rev-parse -q --verify HEAD || { echo 'The repository has no commit.'; exit 1; }
git branch --show-current`;

/** printf is the shell's own, so the password is on no command line. */
const CREDENTIAL_HELPER = String.raw`!f() { printf 'username=%s\npassword=%s\n' "$REPO_USER" "$REPO_PASSWORD"; }; f`;

export interface Download {
  url: URL;
  ref: string | undefined;
  token: string | undefined;
  network: Network;
  signal: AbortSignal;
}

/** Makes a shallow checkout in the site's workspace, which is empty. A detached one has no branch. */
export async function download(
  site: Site,
  wanted: Download,
): Promise<{ commit: string; branch: string | undefined }> {
  // With no list there is no proxy, and nothing else holds back a git that is not confined.
  if (wanted.network.allow.length === 0) throw failure(wanted, 'no host is allowed');
  let result = await runGit(site, wanted);
  if (result.exitCode !== 0 && /returned error: 30\d/.test(result.output)) {
    const url = await redirectOf(wanted);
    const token = url.origin === wanted.url.origin ? wanted.token : undefined;
    result = await runGit(site, { ...wanted, url, token });
  }
  const { exitCode, stopped, output } = result;
  if (stopped === 'timeout') throw failure(wanted, `it took over ${CLONE_SECONDS} seconds`);
  const [, commit, branch] = /(?:^|\n)([0-9a-f]{40})\n(?:(.+)\n)?$/.exec(output) ?? [];
  if (exitCode === 0 && commit) return { commit, branch };
  const hint = /could not read Username/.test(output) ? '\nThe server asks for a token.' : '';
  throw failure(wanted, (output.trim() || `git ended with code ${exitCode}`) + hint);
}

async function runGit(
  { sandbox, workspace }: Site,
  { url, ref = '', token, network, signal }: Download,
): Promise<CommandResult> {
  const { user, password } = credentialsOf(token ?? '');
  const result = await sandbox.run({
    command: ['/bin/sh', '-c', CLONE, 'sh', url.href, ref],
    workspace: workspace.root,
    env: {
      ...NO_SETTINGS,
      // Loopback goes through the proxy too, which judges every address.
      no_proxy: '',
      NO_PROXY: '',
      GIT_ALLOW_PROTOCOL: 'http:https',
      GIT_CONFIG_COUNT: '2',
      // git would go on talking to the new host with what it was given for the old one.
      GIT_CONFIG_KEY_0: 'http.followRedirects',
      GIT_CONFIG_VALUE_0: 'false',
      GIT_CONFIG_KEY_1: 'credential.helper',
      GIT_CONFIG_VALUE_1: token ? CREDENTIAL_HELPER : '',
      REPO_USER: user,
      REPO_PASSWORD: password,
    },
    network,
    seconds: CLONE_SECONDS,
    signal,
  });
  signal.throwIfAborted();
  return result;
}

/** Where the repository has moved to. */
async function redirectOf(wanted: Download): Promise<URL> {
  const { url, token, network, signal } = wanted;
  const refs = `${url.href.replace(/\/$/, '')}${REFS_PATH}?service=git-upload-pack`;
  const response = await guardedFetch(network, refs, {
    headers: { 'user-agent': 'git/2', ...(token && { authorization: `Basic ${basic(token)}` }) },
    signal: AbortSignal.any([signal, AbortSignal.timeout(REDIRECT_MS)]),
  }).catch((error: unknown) => {
    signal.throwIfAborted();
    throw failure(wanted, `its redirect failed: ${connectionProblem(error)}`);
  });
  await response.body?.cancel();
  const { origin, pathname } = new URL(response.url);
  if (pathname.endsWith(REFS_PATH)) return new URL(origin + pathname.slice(0, -REFS_PATH.length));
  throw failure(wanted, `it redirects to ${origin}${pathname}, which is not a repository`);
}

function basic(token: string): string {
  const { user, password } = credentialsOf(token);
  return Buffer.from(`${user}:${password}`).toString('base64');
}

/** A server may repeat the token in what it says. */
function failure({ url, token }: Download, reason: string): RepoError {
  const secrets = token ? [basic(token), credentialsOf(token).password || token] : [];
  const masked = secrets.reduce((text, secret) => text.replaceAll(secret, '***'), reason);
  return new RepoError(`Cannot clone ${url.href}: ${masked.slice(-REASON_CHARS).toWellFormed()}`);
}
