// The oxlint rule that keeps imports pointing down the list of folders in .oxlintrc.json.
import { dirname, relative, resolve } from 'node:path';

const PROJECT = dirname(import.meta.dirname);

/** The folder of the list that holds a file, such as `libs/store`. */
const folderOf = (path) => relative(PROJECT, path).split('/').slice(0, 2).join('/');

function findProblem(file, source, { order, only, withoutNode, packages }) {
  const own = folderOf(file);
  if (!/^(apps|libs)\//.test(own)) return undefined;
  if (!order.includes(own)) return `${own} needs a place in the order of folders.`;

  if (source.startsWith('.')) {
    const target = folderOf(resolve(dirname(file), source));
    return target === own ? undefined : `Import ${target} by its # name.`;
  }
  if (source.startsWith('#')) {
    if (only[own]?.includes(source) === false) {
      return `${own} may import only ${only[own].join(', ')}.`;
    }
    const [name] = source.slice(1).split('/');
    const place = order.findIndex((folder) => folder.endsWith(`/${name}`));
    const isAbove = place >= 0 && place < order.indexOf(own);
    return isAbove ? `${order[place]} stands above ${own}, and imports point down.` : undefined;
  }
  if (source.startsWith('node:') && withoutNode.includes(own)) return `${own} does no I/O.`;
  const owner = packages[source.split('/')[0]] ?? own;
  return owner === own ? undefined : `Only ${owner} may import ${source}.`;
}

const layers = {
  meta: { schema: [{ type: 'object' }] },
  create(context) {
    function check({ source }) {
      if (typeof source?.value !== 'string') return;
      const message = findProblem(context.filename, source.value, context.options[0]);
      if (message) context.report({ node: source, message });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      TSImportType: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
    };
  },
};

export default { meta: { name: 'errand' }, rules: { layers } };
