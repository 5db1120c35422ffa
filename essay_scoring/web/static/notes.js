// Comments: the selected passage, the keys, and saving in place, so that the essay and a half-typed mark stay put.

const commenting = document.querySelector("#commenting");

function showNotes(page) {
  for (const part of document.querySelectorAll("[data-notes]")) {
    const fresh = page.querySelector(`[data-notes=${part.dataset.notes}]`);
    const isInUse = part.contains(getSelection().anchorNode) && !getSelection().isCollapsed;
    if (!fresh || isInUse) continue;
    if (part.querySelector("details")?.open) fresh.querySelector("details")?.setAttribute("open", "");
    part.replaceChildren(...fresh.childNodes);
  }
}

document.addEventListener("refreshed", ({ detail }) => showNotes(detail));

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const essay = document.querySelector("#text .essay");
  if (!commenting || !essay || !selection.rangeCount) return;
  const range = selection.getRangeAt(0).cloneRange();
  if (!range.intersectsNode(essay)) return;
  if (!essay.contains(range.startContainer)) range.setStart(essay, 0);
  if (!essay.contains(range.endContainer)) range.setEnd(essay, essay.childNodes.length);
  commenting.elements.passage.value = range.toString().replace(/\s+/g, " ").trim();
  range.collapse(true);
  range.setStart(essay, 0);
  commenting.elements.start.value = [...range.toString()].length;
});

commenting?.elements.text.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of commenting.querySelectorAll(".bank li")) {
    item.hidden = !words.every((word) => item.textContent.toLowerCase().includes(word));
  }
});

// The arrows go from the box into the bank.
commenting?.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [commenting.elements.text, ...commenting.querySelectorAll(".bank li:not([hidden]) button")];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});

function backToMark() {
  const boxes = [...document.querySelectorAll(".marking input:not([type=hidden])")];
  (boxes.find((box) => !box.value) ?? boxes[0])?.focus({ preventScroll: true });
}

let isSaving = false;
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!("inPlace" in form.dataset)) return;
  event.preventDefault();
  if (isSaving) return;
  isSaving = true;
  const refusal = commenting?.querySelector("[role=alert]");
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const answer = await fetch(form.getAttribute("action"), { method: "POST", body });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!answer.ok) throw new Error(page.querySelector("[role=alert]")?.textContent ?? "It was not saved.");
    if (form === commenting) {
      form.reset();
      getSelection().removeAllRanges();
      backToMark();
    }
    if (refusal) refusal.hidden = true;
    showNotes(page);
    showStatus(page.querySelector("#status"));
    followWork();
  } catch (error) {
    const cause = error instanceof TypeError ? "The program is not answering, so it was not saved." : error.message;
    if (refusal) Object.assign(refusal, { hidden: false, textContent: cause });
    else alert(cause);
  } finally {
    isSaving = false;
  }
});

// A letter is a key wherever it could not be typing. In a box for a letter grade, Escape first frees the keys.
document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.key === "Escape") return commenting?.contains(target) ? backToMark() : target.blur?.();
  const takesNoLetters = target.closest(".marking") && !("letters" in target.dataset);
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (target.matches("input, textarea, select") && !takesNoLetters) return;
  const control = [...document.querySelectorAll("[data-key]")].find((x) => x.dataset.key === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (control.matches("button")) control.click();
  else control.focus();
});
