// A selection is a string of 0 and 1 in raster order; a canvas holds one per budget, or just one.
const slider = document.querySelector("#gallery input");

function veil(canvas, kept) {
  const side = Math.sqrt(kept.length);
  canvas.width = canvas.height = side;
  const context = canvas.getContext("2d");
  context.fillStyle = "rgb(0 0 0 / 75%)";
  [...kept].forEach((bit, patch) => {
    if (bit === "0") context.fillRect(patch % side, Math.floor(patch / side), 1, 1);
  });
}

function retention(kept, lesion) {
  const inLesion = [...kept].filter((_, patch) => lesion[patch] === "1");
  const share = inLesion.filter((bit) => bit === "1").length / inLesion.length;
  return inLesion.length ? `${Math.round(100 * share)}%` : "";
}

function show() {
  const budget = slider.dataset.budgets.split(" ")[slider.value];
  document.querySelector(".slider output").value = budget;
  slider.setAttribute("aria-valuetext", budget);
  for (const canvas of document.querySelectorAll("#gallery canvas")) {
    const selections = canvas.dataset.kept.split(" ");
    const kept = selections[slider.value] ?? selections[0];
    veil(canvas, kept);
    const label = canvas.parentElement.querySelector("output");
    if (label) label.value = retention(kept, canvas.closest(".tiles").dataset.lesion);
  }
}

slider.addEventListener("input", show);
show();
