<annotation>
<filename>7.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>red</name><difficult>0</difficult><bndbox><xmin>8</xmin><ymin>3</ymin><xmax>17</xmax><ymax>13</ymax></bndbox></object>
</annotation>
