// The rule tables that this tab has seen. Patterns and sessions give only a table's name.

const byName = new Map<string, string>();

/** Undefined unless the text is a `.rule` file. */
export function tableName(text: string): string | undefined {
  return /^\s*@RULE[ \t]+(\S+)/.exec(text)?.[1];
}

export function rememberTable(ruleFile = ""): void {
  const name = tableName(ruleFile);
  if (name) byName.set(name, ruleFile);
}

/** The rule may end in a grid. */
export function tableOf(rule = ""): string | undefined {
  return byName.get(rule.replace(/:.*/, "").trim());
}

/** The rule in the header of RLE or macrocell text. */
export function ruleNamedIn(pattern: string): string | undefined {
  return /^(?:x\b.*\brule *=|#R) *(\S+)/m.exec(pattern)?.[1];
}

export function withTable<Board extends { rule?: string; ruleFile?: string }>(board: Board): Board {
  return { ...board, ruleFile: board.ruleFile || tableOf(board.rule) };
}
