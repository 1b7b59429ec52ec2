// Images that are pasted or dropped into the chat, and go with the next prompt.

import { box, button, element, fill, messageOf, problemLine } from "./dom.js";

/** @import { Outbox, Picture } from "./outbox.js" */

// Together they must fit the 10 MB that a server takes in one message.
const MOST_IMAGES = 4;
const MOST_FILE_BYTES = 20_000_000;
// What documents/images.py passes on as it is, so the kernel needs no Pillow.
const MOST_EDGE = 1568;
const MOST_URL_LENGTH = 2_000_000;

export class Images {
  /** @type {Promise<boolean> | null} While files are being read: whether all were taken. */
  reading = null;
  #list = box("images");
  #problem = problemLine().node;
  node = element("div", {}, this.#list, this.#problem);
  /** @type {Picture[] | null} */
  #shown = null;
  #outbox;
  #field;

  /**
   * @param {Outbox} outbox
   * @param {HTMLElement} field
   */
  constructor(outbox, field) {
    this.#outbox = outbox;
    this.#field = field;
    if (outbox.lostImages) this.say("The browser had no room to keep your images. Add them again.");
    outbox.lostImages = false;
    field.addEventListener("paste", (event) => {
      const data = event.clipboardData;
      // Cells from a spreadsheet come as a picture too, but their text is what is meant.
      if (!data?.files.length || (data.getData("text/plain") && data.getData("text/html"))) return;
      event.preventDefault();
      this.#take([...data.files]);
    });
  }

  /** @param {HTMLElement} area */
  takeDrops(area) {
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      area.addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        area.classList.toggle("seshat-dropping", type === "dragover");
        if (type === "drop") this.#take([...event.dataTransfer.files]);
      });
    }
  }

  /** @param {string} problem */
  say(problem) {
    this.#problem.textContent = problem;
  }

  /** Prompts that come back to the box can bring more than one prompt takes. */
  get areTooMany() {
    const extra = this.#outbox.images.length - MOST_IMAGES;
    if (extra > 0) this.say(`A prompt takes ${MOST_IMAGES} images at most. Remove ${extra}.`);
    return extra > 0;
  }

  update() {
    if (this.#shown === this.#outbox.images) return;
    this.#shown = this.#outbox.images;
    fill(this.#list, ...this.#shown.map((picture) => this.#thumbnail(picture)));
  }

  /** @param {Picture} picture */
  #thumbnail(picture) {
    const remove = button("×", () => {
      this.#outbox.images = this.#outbox.images.filter((other) => other !== picture);
      this.say("");
      this.update();
      this.#field.focus();
    });
    remove.ariaLabel = `Remove ${picture.name}`;
    const { url: src, name } = picture;
    return element("div", {}, element("img", { src, alt: name, title: name }), remove);
  }

  /** @param {File[]} files */
  #take(files) {
    this.#field.focus();
    const reading = Promise.resolve(this.reading).then(async () => {
      const problems = new Set();
      for (const file of files) await this.#add(file).catch((e) => problems.add(messageOf(e)));
      this.say([...problems].join("\n"));
      if (this.reading === reading) this.reading = null;
      return !problems.size;
    });
    this.reading = reading;
  }

  /** @param {File} file */
  async #add(file) {
    if (this.#outbox.images.length >= MOST_IMAGES)
      throw new Error(`A prompt takes ${MOST_IMAGES} images at most.`);
    const picture = { name: file.name, url: await shrunk(file) };
    this.#outbox.images = [...this.#outbox.images, picture];
    this.update();
  }
}

/**
 * Drawing it again also turns a photo upright, and leaves out where it was taken.
 * @param {File} file
 */
async function shrunk(file) {
  if (file.type && !file.type.startsWith("image/"))
    throw new Error(`${file.name} is not an image. Put it beside the notebook, and type @ for it.`);
  if (file.size > MOST_FILE_BYTES) throw new Error(`${file.name} is over 20 MB.`);
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} cannot be read as a PNG, JPEG, GIF or WebP image.`);
  });
  const scale = Math.min(1, MOST_EDGE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((n) => Math.round(n * scale) || 1);
  const canvas = element("canvas", { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height);
  pen.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  let url = file.type === "image/jpeg" ? "" : canvas.toDataURL("image/png");
  for (const quality of [0.85, 0.6, 0.3]) {
    if (!url || url.length > MOST_URL_LENGTH) url = canvas.toDataURL("image/jpeg", quality);
  }
  return url;
}
