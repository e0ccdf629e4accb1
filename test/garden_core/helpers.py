from xlsxwriter import Workbook


def write_workbook(path, hidden=(), **sheets):
    with Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return path
