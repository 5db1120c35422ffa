// Every change is a plain form. This adds progress, sorting, dropping files and the keyboard's focus.

async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Leave the button in place while only the bar moves, so that it can be clicked and keeps the focus.
function showStatus(fresh) {
  const status = document.querySelector("#status");
  const [bar, freshBar] = [status, fresh].map((x) => x.querySelector("progress"));
  if (bar && freshBar && status.querySelector(".trust").textContent === fresh.querySelector(".trust").textContent) {
    bar.replaceWith(freshBar);
    status.querySelector("label").textContent = fresh.querySelector("label").textContent;
    return;
  }
  for (const selector of ["details", "[name=back]"]) {
    const [old, next] = [status, fresh].map((x) => x.querySelector(selector));
    if (old && next) Object.assign(next, selector === "details" ? { open: old.open } : { value: old.value });
  }
  status.replaceWith(fresh);
}

// What is being typed is never replaced.
async function followWork() {
  const status = document.querySelector("#status");
  if (!status?.dataset.busy) return;
  try {
    let fresh = (await fetched(`/assignments/${status.dataset.key}/status`)).querySelector("#status");
    if (!fresh.dataset.busy) {
      const page = await fetched(location.pathname.replace(/\/roster$/, "/finish"));
      for (const part of document.querySelectorAll("[data-refresh]")) {
        part.replaceWith(page.querySelector(`[data-refresh=${part.dataset.refresh}]`) ?? part);
      }
      fresh = page.querySelector("#status") ?? fresh;
    }
    showStatus(fresh);
  } catch {
    status.querySelector("label").textContent = "The program is not answering. Start it again; your marks are saved.";
  }
  setTimeout(followWork, 700);
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    if ("value" in a.dataset) return a.dataset.value - b.dataset.value;
    return a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  };
  body.append(...[...body.rows].sort((first, second) => sign * order(first, second)));
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".sortable thead button")) sortBy(target.parentElement);
});

document.addEventListener("submit", ({ target, submitter }) => {
  if (target.dataset.busy && submitter) submitter.textContent = target.dataset.busy;
});

const files = document.querySelector("#files");
for (const name of files ? ["dragover", "drop"] : []) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (name === "drop") files.files = event.dataTransfer.files;
  });
}

// The essay is read from its top, and Page Down scrolls it while the mark keeps the focus.
document.querySelector("[data-focus]")?.focus({ preventScroll: true });
followWork();
