// Trees of frames, and how they are searched.

/**
 * @typedef {object} Frame
 * @property {number} id Equal for frames that are shown as one. It is their order from left to right.
 * @property {string} label
 * @property {string} name With its whole path or its library.
 * @property {string} library
 * @property {string} kind
 * @property {boolean} native Whether `--no-native` would leave it out.
 * @property {boolean} user Whether it is the user's own code.
 *
 * @typedef {object} Stacks
 * @property {Frame[]} frames
 * @property {number[]} parents
 * @property {number[]} frameOf
 * @property {number[]} hotspotOf By stack: its part up to the innermost frame that a user would know.
 *
 * @typedef {object} Branch
 * @property {Frame} frame
 * @property {number[]} values The branch's total, with all that is beneath it, for each set of weights.
 * @property {number[]} own
 * @property {Branch | null} parent
 * @property {Map<number, Branch>} children By the id of their frames.
 * @property {boolean} [isFolded] Whether frames between it and its children are left out.
 */

/**
 * Names are full of brackets and dots, so a query is plain text if any frame has that text, and
 * only otherwise a regular expression. Folders count only for a query with a slash.
 * @param {string} query
 * @param {Frame[]} frames
 * @returns {(frame: Frame) => boolean}
 */
export function frameMatcher(query, frames) {
  if (!query) return () => false;
  const texts = (/** @type {Frame} */ frame) =>
    query.includes("/") ? [frame.label, frame.name] : [frame.label, frame.library];
  const hasText = (/** @type {Frame} */ frame) =>
    texts(frame).some((text) => text.toLowerCase().includes(query.toLowerCase()));
  // As a regular expression, a note such as [garbage collection] would match nearly every name.
  if (query.startsWith("[") || frames.some(hasText)) return hasText;
  try {
    const pattern = new RegExp(query, "i");
    return (frame) => texts(frame).some((text) => text !== "" && pattern.test(text));
  } catch {
    return hasText;
  }
}

/** @type {(id: number, label: string) => Frame} */
const noteFrame = (id, label) => ({
  id,
  label,
  name: label,
  library: "",
  kind: "note",
  native: false,
  user: false,
});

/** @type {(frame: Frame, parent: Branch | null, sets: number) => Branch} */
const newBranch = (frame, parent, sets) => ({
  frame,
  parent,
  values: Array(sets).fill(0),
  own: Array(sets).fill(0),
  children: new Map(),
});

/** @type {(parent: Branch, frame: Frame) => Branch} */
const descend = (parent, frame) => {
  const child = parent.children.get(frame.id) ?? newBranch(frame, parent, parent.values.length);
  parent.children.set(frame.id, child);
  return child;
};

/** @type {(branch: Branch, amounts: number[]) => void} */
const addAmounts = (branch, amounts) =>
  amounts.forEach((amount, set) => {
    branch.own[set] += amount;
    for (let /** @type {Branch | null} */ above = branch; above; above = above.parent)
      above.values[set] += amount;
  });

/**
 * With `fold`, a library's frames beneath the user's code shrink to the function that was called
 * and the one that the time ends in. MPI calls, and the frames that `keeps` chooses, stay too.
 * @param {Stacks} stacks
 * @param {ArrayLike<number>[]} weights Each has the own amount of each stack.
 * @param {{native: boolean, fold: boolean, keeps: (frame: Frame) => boolean}} how
 * @returns {Branch}
 */
export function buildTree({ frames, parents, frameOf, hotspotOf }, weights, how) {
  const root = newBranch(noteFrame(-1, "all"), null, weights.length);
  const isKept = frames.map((frame) => frame.kind === "mpi" || how.keeps(frame));
  const isUsed = parents.map((_, node) => weights.some((weight) => weight[node] > 0));
  for (let node = parents.length - 1; node > 0; node--)
    if (isUsed[node]) isUsed[parents[node]] = true;

  // For each stack: its branch, where its innermost frame is, and how many frames were folded since.
  /** @type {{branch: Branch, zone: "outside" | "user" | "library", folded: number}[]} */
  const places = [{ branch: root, zone: "outside", folded: 0 }];
  const isFolded = parents.map(() => false);
  for (let node = 1; node < parents.length; node++) {
    const above = places[parents[node]];
    const frame = frames[frameOf[node]];
    if (!isUsed[node] || (frame.native && !how.native)) {
      places.push(above);
    } else if (how.fold && above.zone === "library" && !frame.user && !isKept[frameOf[node]]) {
      isFolded[node] = true;
      places.push({ ...above, folded: above.folded + 1 });
    } else {
      if (above.folded) above.branch.isFolded = true;
      // A note, or a decorator's wrapper, does not say which function was called.
      const entersLibrary =
        above.zone === "user" && frame.kind !== "note" && !frame.label.includes("<locals>");
      places.push({
        branch: descend(above.branch, frame),
        zone: frame.user ? "user" : entersLibrary ? "library" : above.zone,
        folded: 0,
      });
    }

    const amounts = weights.map((weight) => weight[node]);
    if (!amounts.some((amount) => amount > 0)) continue;
    const { branch, folded } = places[node];
    const hotspot = hotspotOf[node];
    const endsInFold = isFolded[hotspot] && places[hotspot].branch === branch;
    if (folded > Number(endsInFold)) branch.isFolded = true;
    const leaf =
      branch === root
        ? noteFrame(-2, "[no Python frames]")
        : endsInFold
          ? frames[frameOf[hotspot]]
          : null;
    addAmounts(leaf ? descend(branch, leaf) : branch, amounts);
  }
  return root;
}

/**
 * The functions that stacks end in, with their callers beneath them.
 * @param {Branch} tree
 * @param {(frame: Frame) => Frame} asLeaf
 */
export function invertTree(tree, asLeaf) {
  const MAX_CALLERS = 64;
  const root = newBranch(tree.frame, null, tree.values.length);
  const pending = [tree];
  for (let next; (next = pending.pop()); ) {
    for (const child of next.children.values()) pending.push(child);
    if (!next.parent || !next.own.some((amount) => amount > 0)) continue;
    let branch = descend(root, asLeaf(next.frame));
    for (
      let caller = next.parent, depth = 1;
      caller.parent && depth < MAX_CALLERS;
      caller = caller.parent, depth++
    ) {
      branch = descend(branch, caller.frame);
    }
    addAmounts(branch, next.own);
  }
  return root;
}

/** @param {Branch} branch */
export function pathOf(branch) {
  const ids = [];
  for (; branch.parent; branch = branch.parent) ids.unshift(branch.frame.id);
  return ids.join(".");
}

/**
 * The path may be of a tree with more frames or fewer, so this finds as much of it as is there.
 * @param {Branch} root
 * @param {string} path
 */
export function branchAt(root, path) {
  let branch = root;
  for (const id of path ? path.split(".").map(Number) : []) {
    // The search is breadth first, and the loop also visits the branches that it appends.
    const queue = [branch];
    for (const next of queue) {
      const found = next.children.get(id);
      if (found) {
        branch = found;
        break;
      }
      for (const child of next.children.values()) if (!child.frame.user) queue.push(child);
    }
  }
  return branch;
}
