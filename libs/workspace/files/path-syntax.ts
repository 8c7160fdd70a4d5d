// How each system reads the text of a path. Nothing here touches the disk.
import { pathSegments } from '#protocol';
import { WORKSPACE_INSIDE } from '#sandbox';

/** A drive with its root, or a slash: the current drive's root, a share or a device. */
const WINDOWS_ABSOLUTE = /^([a-z]:)?\//i;
/** `\\?\C:\x` is `C:\x`, and `\\?\UNC\host\share` is `\\host\share`. */
const LONG_PATH_PREFIX = /^\/\/\?\/(?:(?=[a-z]:\/)|unc(\/))/i;
const DEVICE = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/i;

export interface ParsedPath {
  /** It starts at the workspace's root, and not at the folder in which it was met. */
  isAbsolute: boolean;
  /** `..` is kept, since only a walk can tell where it leads after a link. */
  names: string[];
}

/** Gives undefined for an absolute path that does not start in the workspace. */
export function parsePath(
  given: string,
  root: string,
  platform: NodeJS.Platform,
): ParsedPath | undefined {
  const isWindows = platform === 'win32';
  const path = withSlashes(given, platform);
  const names = pathSegments(path);
  const isAbsolute = isWindows ? WINDOWS_ABSOLUTE.test(path) : path.startsWith('/');
  if (!isAbsolute) return { isAbsolute, names };

  const fold = (name = ''): string => (isWindows ? name.toLowerCase() : name);
  const isShare = (text: string): boolean => isWindows && text.startsWith('//');
  const top = [withSlashes(root, platform), WORKSPACE_INSIDE]
    .filter((folder) => folder.startsWith('/') === path.startsWith('/'))
    .filter((folder) => isShare(folder) === isShare(path))
    .map(pathSegments)
    .find((folder) => folder.every((name, at) => fold(name) === fold(names[at])));
  return top && { isAbsolute, names: names.slice(top.length) };
}

/** The same path with `/` as its only separator. */
export function withSlashes(path: string, platform: NodeJS.Platform): string {
  if (platform !== 'win32') return path;
  return path.replaceAll('\\', '/').replace(LONG_PATH_PREFIX, '$1$1');
}

/** Why a name would not mean one ordinary file of that name, if it would not. */
export function findNameProblem(name: string, platform: NodeJS.Platform): string | undefined {
  if (platform !== 'win32' || name === '..') return undefined;
  if (name.includes(':')) return 'has a colon, which on Windows names a drive or a hidden stream';
  // oxlint-disable-next-line no-control-regex -- Windows forbids exactly these
  if (/[<>"|?*\0-\x1F]/.test(name)) return 'has a character that Windows forbids in a name';
  if (/[. ]$/.test(name)) return 'has a name that ends with a dot or a space, which Windows drops';
  return DEVICE.test(name) ? 'has a name that Windows keeps for a device' : undefined;
}
