import { createRequire } from 'node:module';
import { join } from 'node:path';
import type Ts from 'typescript';

// To import it, Node would first search its 9 MB for the names of its exports.
const load: (name: 'typescript') => typeof Ts = createRequire(import.meta.url);
const ts = load('typescript');

/**
 * What the SDK's types let a program write: each exported type's members, and each method's
 * numbers of arguments, options and result. The OpenAPI document covers what is nested deeper.
 */
export function listTypes(root: string, values: string[]): string[] {
  const entry = join(root, 'libs/client/index.ts');
  const config = ts.getParsedCommandLineOfConfigFile(join(root, 'tsconfig.json'), undefined, {
    ...ts.sys,
    onUnRecoverableConfigFileDiagnostic: () => undefined,
  });
  const options = config?.options ?? {};
  const jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeInfo;
  const host = Object.assign(ts.createCompilerHost(options), { jsDocParsingMode });
  const program = ts.createProgram([entry], options, host);
  const checker = program.getTypeChecker();
  const source = program.getSourceFile(entry);
  const sdk = source && checker.getSymbolAtLocation(source);
  if (!sdk) throw new Error(`${entry} is not a module.`);

  const variants = (type: Ts.Type): Ts.Type[] => (type.isUnion() ? type.types : [type]);
  const isObject = (type: Ts.Type): boolean =>
    (type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection)) !== 0;
  const isBuiltIn = ({ declarations = [] }: Ts.Symbol): boolean =>
    declarations.some((node) => /\/(typescript|@types)\//.test(node.getSourceFile().fileName));
  const isPrivate = (node: Ts.Declaration | undefined): boolean =>
    node !== undefined &&
    (ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier) !== 0;

  /** The project's own type names are left out, since a program only depends on their shape. */
  function nameKind(type: Ts.Type): string {
    if (type.flags & ts.TypeFlags.BooleanLiteral) return 'boolean';
    if (!isObject(type)) return checker.typeToString(type);
    if (type.getCallSignatures().length > 0) return 'function';
    const symbol = type.getSymbol();
    if (!symbol || symbol.name.startsWith('__') || !isBuiltIn(symbol)) return 'object';
    return symbol.name;
  }

  const listKinds = (type: Ts.Type, path: string): string[] =>
    variants(type)
      .filter(({ flags }) => !(flags & (ts.TypeFlags.Null | ts.TypeFlags.Undefined)))
      .map((one) => `${path}: ${nameKind(one)}`);

  const listMembers = (type: Ts.Type): [name: string, type: Ts.Type][] =>
    variants(type)
      .filter(isObject)
      .flatMap((one) => one.getProperties())
      .filter((member) => !isPrivate(member.valueDeclaration) && !isBuiltIn(member))
      .filter(({ name }) => name !== 'prototype' && !name.startsWith('#'))
      .map((member) => [checker.symbolToString(member), checker.getTypeOfSymbol(member)]);

  function listCalls(signature: Ts.Signature, path: string): string[] {
    const { parameters } = signature;
    const least = parameters.filter(
      ({ valueDeclaration: node }) =>
        !(node && ts.isParameter(node) && checker.isOptionalParameter(node)),
    ).length;
    const call = (count: number, last = '_'): string =>
      `${path}(${Array.from({ length: count }, (_, at) => (at === count - 1 ? last : '_')).join(', ')})`;
    return [
      ...Array.from({ length: parameters.length - least + 1 }, (_, extra) =>
        listKinds(signature.getReturnType(), call(least + extra)),
      ).flat(),
      ...parameters.flatMap((parameter, at) =>
        listMembers(checker.getTypeOfSymbol(parameter)).map(([name]) =>
          call(at + 1, `{ ${name} }`),
        ),
      ),
    ];
  }

  const listShape = (type: Ts.Type, path: string): string[] =>
    listMembers(type).flatMap(([name, member]) => {
      const signatures = checker.getNonNullableType(member).getCallSignatures();
      return signatures.length > 0
        ? signatures.flatMap((signature) => listCalls(signature, `${path}.${name}`))
        : listKinds(member, `${path}.${name}`);
    });

  return checker.getExportsOfModule(sdk).flatMap((exported) => {
    const { name, flags } = exported;
    const symbol = flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    const facts = [...listKinds(type, `type ${name}`), ...listShape(type, name)];
    // A class that is exported as a type alone offers no constructor.
    if (!values.includes(name)) return facts;
    const value = checker.getTypeOfSymbol(symbol);
    return [
      ...facts,
      ...listShape(value, `static ${name}`),
      ...value.getCallSignatures().flatMap((signature) => listCalls(signature, name)),
      ...value
        .getConstructSignatures()
        .filter(({ declaration }) => !isPrivate(declaration))
        .flatMap((signature) => listCalls(signature, `new ${name}`)),
    ];
  });
}
