// What every page needs, wherever it lies: in its results folder, or mailed alone.
"use strict";

// An image is on the page once, and its download link shares it.
for (const link of document.querySelectorAll("figcaption a[download]:not([href])")) {
  link.href = link.closest("figure").querySelector("img").src;
}

// A report links to its neighbours only if its own address is that of a report in its folder.
for (const link of document.querySelectorAll("a[data-beside]")) {
  if (decodeURIComponent(location.pathname).replace(/index\.html$/, "").endsWith(link.dataset.home)) {
    Object.assign(link, { href: link.dataset.beside, hidden: false });
  }
}

// The index may lie in a folder of any name, so it tries to load an image of one of its reports.
const probed = document.querySelector("a[data-probe]");
if (probed) {
  const onerror = () => {
    document.querySelectorAll("h2 > a").forEach((link) => link.removeAttribute("href"));
    document.getElementById("alone").hidden = false;
  };
  Object.assign(new Image(), { onerror, src: probed.dataset.probe });
}

for (const frame of document.querySelectorAll(".frame")) frame.onclick = () => frame.classList.toggle("whole");

// The section that the address names is unfolded, after a reload too.
function unfold() {
  const folded = document.getElementById(location.hash.slice(1))?.nextElementSibling;
  if (folded?.matches("details")) folded.open = true;
}
addEventListener("hashchange", unfold);
unfold();

// On paper nothing can be unfolded, so all of it is printed.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((details) => { details.open = true; });
  addEventListener("afterprint", () => folded.forEach((details) => { details.open = false; }), { once: true });
});
