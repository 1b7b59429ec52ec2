"""A notebook in front of a real kernel, whose cells the kernel can rewrite."""

import nbformat


class Editor:
    def __init__(self, kernel, cell_ids=True):
        self.kernel = kernel
        self.cells = []
        self._cell_ids = cell_ids

    def add(self, source):
        self.cells.append(source)
        return self.run(len(self.cells) - 1)

    def run(self, index, replace=("", "")):
        index %= len(self.cells)
        self.cells[index] = self.cells[index].replace(*replace, 1)
        cell = self.kernel.run(self.cells[index], cell_id=f"c{index}" if self._cell_ids else None)
        # Like JupyterLab, which ignores the payload of a cell that failed.
        for payload in cell.reply["payload"] if cell.ok else ():
            self.cells[index + (not payload["replace"]) : index + 1] = [payload["text"]]
        return cell

    def run_all(self):
        return [self.run(index) for index in range(len(self.cells))]

    def save(self, path):
        cells = [
            nbformat.v4.new_code_cell(source, id=f"c{n}") for n, source in enumerate(self.cells)
        ]
        spec = {"name": "seshat", "display_name": "Python (Seshat)", "language": "python"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path)
