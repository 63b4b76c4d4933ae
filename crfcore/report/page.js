"use strict";
// Until the list is filled a batch at a time, this class keeps the browser from laying all of it out.
document.documentElement.className = "loading";

document.addEventListener("DOMContentLoaded", () => {
  const BATCH = 200;
  const ids = ["list", "kind", "type", "order", "shown", "more", "controls"];
  const [list, kind, type, order, shown, more, controls] = ids.map((id) => document.getElementById(id));
  if (!list) return;
  const entries = Array.from(list.children, (section) => ({
    section,
    position: Number(section.dataset.position),
    faults: JSON.parse(section.dataset.faults),
  }));
  let chosen = [];

  function passes([itsKind, itsTypes]) {
    const rightKind = kind.value === "" || itsKind === Number(kind.value);
    return rightKind && (type.value === "" || itsTypes.includes(Number(type.value)));
  }

  // An entry stands where the foremost of its faults that pass would. Those with no probability come last.
  function rank(entry, faults) {
    if (order.value === "position") return entry.position;
    const sign = order.value === "rising" ? 1 : -1;
    return faults.reduce((least, [, , p]) => (p === null ? least : Math.min(least, sign * p)), 2);
  }

  function show(count) {
    for (const { section } of chosen.slice(list.childElementCount, count)) list.append(section);
    const length = list.childElementCount;
    shown.textContent = `${length.toLocaleString("en")} of ${chosen.length.toLocaleString("en")} shown`;
    more.hidden = length === chosen.length;
  }

  function choose() {
    chosen = [];
    for (const entry of entries) {
      const faults = entry.faults.filter(passes);
      if (faults.length) chosen.push({ section: entry.section, rank: rank(entry, faults) });
    }
    chosen.sort((a, b) => a.rank - b.rank);
    list.replaceChildren();
    show(BATCH);
  }

  function followLink() {
    const index = chosen.findIndex(({ section }) => `#${section.id}` === location.hash);
    if (index < 0) return;
    show(index + BATCH);
    chosen[index].section.scrollIntoView();
  }

  controls.addEventListener("change", choose);
  more.addEventListener("click", () => show(list.childElementCount + BATCH));
  addEventListener("hashchange", followLink);
  choose();
  document.documentElement.className = "ready";
  followLink();
});
