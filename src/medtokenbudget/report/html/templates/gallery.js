// A selection has a digit per patch, in raster order: 0 is dropped, 1 kept and 2 merged.
// A canvas holds one selection per budget, or just one.
const VEILS = ["rgb(0 0 0 / 75%)", "transparent", "rgb(0 90 200 / 45%)"];

function veil(canvas, kept) {
  const side = Math.sqrt(kept.length);
  canvas.width = canvas.height = side;
  const context = canvas.getContext("2d");
  [...kept].forEach((fate, patch) => {
    context.fillStyle = VEILS[fate];
    context.fillRect(patch % side, Math.floor(patch / side), 1, 1);
  });
}

function retention(kept, lesion) {
  const inLesion = [...kept].filter((_, patch) => lesion[patch] === "1");
  const share = inLesion.filter((fate) => fate === "1").length / inLesion.length;
  return inLesion.length ? `${Math.round(100 * share)}%` : "";
}

function show(gallery) {
  const slider = gallery.querySelector("input");
  const budget = slider.dataset.budgets.split(" ")[slider.value];
  gallery.querySelector(".slider output").value = budget;
  slider.setAttribute("aria-valuetext", budget);
  for (const canvas of gallery.querySelectorAll("canvas")) {
    const selections = canvas.dataset.kept.split(" ");
    const kept = selections[slider.value] ?? selections[0];
    veil(canvas, kept);
    const [share, answer] = canvas.parentElement.querySelectorAll("output");
    if (!share) continue; // the mask
    const image = canvas.closest(".tiles").dataset;
    const predicted = JSON.parse(canvas.parentElement.dataset.answers)[slider.value];
    share.value = retention(kept, image.lesion);
    answer.value = predicted && `${predicted === image.label ? "✓" : "✗"} ${predicted}`;
  }
}

for (const gallery of document.querySelectorAll(".gallery")) {
  gallery.addEventListener("input", () => show(gallery));
  // After Back, the browser restores the slider's position only once the page is shown.
  addEventListener("pageshow", () => setTimeout(show, 0, gallery));
  show(gallery);
}

// A phone shows no scroll bar, so a table that goes on must say so.
for (const box of document.querySelectorAll(".scrolls")) {
  const hint = Object.assign(document.createElement("span"), { className: "hint" });
  box.before(hint);
  const update = () => {
    hint.textContent = box.scrollWidth > box.clientWidth + 1 ? "Scroll sideways for more →" : "";
    box.classList.toggle("more", box.scrollLeft + box.clientWidth + 1 < box.scrollWidth);
  };
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
}
