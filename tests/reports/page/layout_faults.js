// Text that overlaps other text, leaves its box or is cut off with no ellipsis.
() => {
  const faults = [];
  const pieces = [];
  const within = (a, b) =>
    a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 2 && a.bottom <= b.bottom + 2;
  const root = document.body ?? document.documentElement;
  scrollTo(0, 0);
  if (document.body && document.documentElement.scrollWidth > innerWidth)
    faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [text, parent] = [walker.currentNode.data.trim(), walker.currentNode.parentElement];
    if (!text || !parent.checkVisibility() || parent.closest("option, title, style")) continue;
    const range = document.createRange();
    range.selectNodeContents(walker.currentNode);
    const ellipsis = getComputedStyle(parent).textOverflow === "ellipsis";
    const shape = parent.matches(".graph g text") ? parent.parentElement.querySelector("rect") : null;
    const holders = [shape, parent.closest("svg"), parent.closest("button, td, th, .tiles > div")];
    if (!parent.closest(".scroller")) holders.push(parent.closest(".card"));
    for (const box of ellipsis ? [parent.getBoundingClientRect()] : range.getClientRects()) {
      if (holders.some((holder) => holder && !within(box, holder.getBoundingClientRect())))
        faults.push(`sticks out: ${text}`);
      pieces.push({ text, box, node: walker.currentNode, scroller: parent.closest(".scroller") });
    }
  }
  for (const [index, a] of pieces.entries()) {
    for (const b of pieces.slice(index + 1)) {
      const across = Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left);
      const down = Math.min(a.box.bottom, b.box.bottom) - Math.max(a.box.top, b.box.top);
      if (a.node !== b.node && a.scroller === b.scroller && across > 1 && down > 4)
        faults.push(`overlap: ${a.text} / ${b.text}`);
    }
  }
  return faults;
};
